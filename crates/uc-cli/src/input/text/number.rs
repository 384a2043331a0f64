//! Numbers as they are written, digit for digit.

use std::borrow::Cow;

/// What separates thousands in either notation.
const SPACERS: [char; 5] = [' ', '\u{a0}', '\u{202f}', '\'', '’'];

/// The mark before the fraction. The other one separates thousands.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Notation {
    Point,
    Comma,
}

impl Notation {
    pub const BOTH: [Self; 2] = [Self::Point, Self::Comma];
}

/// A number's parts.
#[derive(Debug, PartialEq, Eq)]
pub struct Number<'a> {
    negative: bool,
    pub whole: Cow<'a, str>,
    pub fraction: Option<&'a str>,
    pub exponent: Option<i32>,
}

impl<'a> Number<'a> {
    pub fn read(text: &'a str, notation: Notation) -> Option<Self> {
        let (mark, spacer) = if notation == Notation::Point { ('.', ',') } else { (',', '.') };
        let unsigned = text.strip_prefix(['-', '−']);
        let digits = unsigned.or(text.strip_prefix('+')).unwrap_or(text);
        let (digits, exponent) = match digits.split_once(['e', 'E']) {
            Some((digits, exponent)) => (digits, Some(exponent.parse().ok()?)),
            None => (digits, None),
        };
        let (whole, fraction) =
            digits.split_once(mark).map_or((digits, None), |(w, f)| (w, Some(f)));
        let whole = if all_digits(whole) { whole.into() } else { ungrouped(whole, spacer)?.into() };
        let number = Self { negative: unsigned.is_some(), whole, fraction, exponent };
        (fraction.is_none_or(all_digits) && number.digits().next().is_some()).then_some(number)
    }

    /// The number times 10 to the power of `scale`, if that is whole and fits.
    pub fn scaled(&self, scale: usize) -> Option<i128> {
        let places =
            self.fraction.map_or(0, str::len) as i64 - i64::from(self.exponent.unwrap_or(0));
        let shift = scale as i64 - places;
        let kept = (self.digits().count() as i64 + shift.min(0)).max(0) as usize;
        if self.digits().skip(kept).any(|digit| digit != b'0') {
            return None;
        }
        let push =
            |value: i128, digit: u8| value.checked_mul(10)?.checked_add((digit - b'0').into());
        let value = match self.digits().take(kept).try_fold(0, push)? {
            0 => 0,
            value => value.checked_mul(10_i128.checked_pow(shift.max(0).try_into().ok()?)?)?,
        };
        Some(if self.negative { -value } else { value })
    }

    /// The number as Rust's parser of floats takes it.
    pub fn plain(&self) -> String {
        let sign = if self.negative { "-" } else { "" };
        format!(
            "{sign}{}.{}e{}",
            self.whole,
            self.fraction.unwrap_or(""),
            self.exponent.unwrap_or(0)
        )
    }

    /// Whether a double, printed again, would give the same digits.
    pub fn fits_double(&self) -> bool {
        if self.exponent.is_none() && self.digits().count() <= f64::DIGITS as usize {
            return true;
        }
        let digits: String = self.digits().map(char::from).collect();
        let digits = digits.trim_matches('0');
        let Ok(double) = self.plain().parse::<f64>() else { return false };
        let printed = format!("{:.*e}", digits.len().saturating_sub(1), double.abs());
        let shortest = format!("{:e}", double.abs());
        [printed, shortest].iter().any(|text| {
            text.split_once('e')
                .is_some_and(|(p, _)| p.replace('.', "").trim_matches('0') == digits)
        }) && digits.len() <= 17
            && (self.fraction.is_some() || self.exponent.is_some() || double.abs() < 2_f64.powi(53))
    }

    fn digits(&self) -> impl Iterator<Item = u8> {
        self.whole.bytes().chain(self.fraction.unwrap_or("").bytes())
    }
}

/// Whether the text is `NaN` or an infinity.
pub fn is_special(text: &str) -> bool {
    !text.contains(|c: char| c.is_ascii_digit()) && text.parse::<f64>().is_ok()
}

fn all_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

/// The digits of `1,234,567`.
fn ungrouped(text: &str, spacer: char) -> Option<String> {
    let spacer = text.chars().find(|c| *c == spacer || SPACERS.contains(c))?;
    let mut groups = text.split(spacer);
    let first = groups.next()?;
    let leads = (1..=3).contains(&first.len()) && all_digits(first) && !first.starts_with('0');
    (leads && groups.all(|group| group.len() == 3 && all_digits(group)))
        .then(|| text.replace(spacer, ""))
}
