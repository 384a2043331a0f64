//! Text in another encoding, read as UTF-8 a chunk at a time.

use std::io::{self, BufRead, Cursor, Read};

use encoding_rs::{Decoder, DecoderResult, Encoding};

use super::InputFile;

const CHUNK_BYTES: usize = 1 << 16;

/// Fails on bytes that the encoding does not have, where a lossy decoder would put U+FFFD.
pub struct Decoded<'a, R> {
    input: R,
    file: &'a InputFile,
    /// `None` once the input has ended.
    decoder: Option<Decoder>,
    chunk: Cursor<Vec<u8>>,
}

impl<'a, R: BufRead> Decoded<'a, R> {
    /// A byte-order mark is dropped, and overrides `encoding`.
    pub fn new(input: R, file: &'a InputFile, encoding: &'static Encoding) -> Self {
        Self { input, file, decoder: Some(encoding.new_decoder()), chunk: Cursor::default() }
    }
}

impl<R: BufRead> BufRead for Decoded<'_, R> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        while self.chunk.fill_buf()?.is_empty()
            && let Some(decoder) = &mut self.decoder
        {
            let encoded = self.input.fill_buf()?;
            let is_last = encoded.is_empty();
            let mut text = vec![0; CHUNK_BYTES];
            let (result, read, written) =
                decoder.decode_to_utf8_without_replacement(encoded, &mut text, is_last);
            self.input.consume(read);
            match result {
                DecoderResult::Malformed(..) => {
                    let (file, name) = (self.file, decoder.encoding().name());
                    let message = format!("{file} is not in {name}; give another --encoding");
                    return Err(io::Error::new(io::ErrorKind::InvalidData, message));
                }
                DecoderResult::InputEmpty if is_last => self.decoder = None,
                DecoderResult::InputEmpty | DecoderResult::OutputFull => {}
            }
            text.truncate(written);
            self.chunk = Cursor::new(text);
        }
        self.chunk.fill_buf()
    }

    fn consume(&mut self, bytes: usize) {
        self.chunk.consume(bytes);
    }
}

impl<R: BufRead> Read for Decoded<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.fill_buf()?;
        self.chunk.read(buffer)
    }
}
