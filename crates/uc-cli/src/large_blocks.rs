//! The system's allocator, with a few freed blocks kept for the next row group.
//!
//! glibc gives every block of 32 MiB or more back to the kernel, whatever its settings. A file with
//! large values has pages of that size, and most of a rewrite then goes on faulting them in again.

#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::{Mutex, PoisonError};

const SMALLEST: usize = 32 << 20;
const LARGEST: usize = 128 << 20;
const MOST_KEPT: usize = 3;
/// What `malloc` aligns every block to, so that any kept block suits any such request.
const ALIGNMENT: usize = 16;

pub struct KeepLargeBlocks;

/// The address and the layout of each block that is kept.
static KEPT: Mutex<[Option<(usize, Layout)>; MOST_KEPT]> = Mutex::new([None; MOST_KEPT]);

fn is_large(layout: Layout) -> bool {
    (SMALLEST..=LARGEST).contains(&layout.size()) && layout.align() <= ALIGNMENT
}

/// A kept block, resized to `layout`. The kernel resizes it without copying.
#[cold]
fn reuse(layout: Layout) -> Option<*mut u8> {
    let mut kept = KEPT.lock().unwrap_or_else(PoisonError::into_inner);
    let (address, own) = kept.iter_mut().find_map(Option::take)?;
    drop(kept);
    // SAFETY: `System` gave the block with the layout `own`, and no one else has it.
    let block = unsafe { System.realloc(address as *mut u8, own, layout.size()) };
    (!block.is_null()).then_some(block)
}

/// Whether there was room to keep the block.
#[cold]
fn keep(block: *mut u8, layout: Layout) -> bool {
    let mut kept = KEPT.lock().unwrap_or_else(PoisonError::into_inner);
    let room = kept.iter_mut().find(|place| place.is_none());
    room.map(|place| *place = Some((block as usize, layout))).is_some()
}

// SAFETY: every block comes from `System`, and has one owner: the caller, or else `KEPT`.
unsafe impl GlobalAlloc for KeepLargeBlocks {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let reused = is_large(layout).then(|| reuse(layout)).flatten();
        reused.unwrap_or_else(|| unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        match is_large(layout).then(|| reuse(layout)).flatten() {
            Some(block) => {
                unsafe { block.write_bytes(0, layout.size()) };
                block
            }
            None => unsafe { System.alloc_zeroed(layout) },
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller promises that `size` makes a valid layout with this alignment.
        let grown = unsafe { Layout::from_size_align_unchecked(size, layout.align()) };
        match (layout.size() < SMALLEST && is_large(grown)).then(|| reuse(grown)).flatten() {
            // SAFETY: the two blocks are apart, and the kept one is the larger.
            Some(kept) => unsafe {
                kept.copy_from_nonoverlapping(block, layout.size());
                System.dealloc(block, layout);
                kept
            },
            None => unsafe { System.realloc(block, layout, size) },
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        if !(is_large(layout) && keep(block, layout)) {
            unsafe { System.dealloc(block, layout) }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_that_is_used_again_holds_what_was_asked_for() {
        for size in [SMALLEST + 1, SMALLEST, 2 * SMALLEST] {
            let mut block = vec![0_u8; size];
            assert!(block.iter().step_by(4099).all(|byte| *byte == 0));
            block.fill(1);
        }
        assert!(KEPT.lock().unwrap().iter().any(Option::is_some));

        let mut grown = vec![7_u8; 100];
        grown.reserve_exact(SMALLEST);
        assert_eq!(grown, [7; 100]);
    }
}
