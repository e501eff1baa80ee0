//! This module keeps small blocks that have been freed for the next allocation of their size.
//!
//! A callback makes and frees the same small strings and maps for every page. The standard allocator joins and splits
//! them each time, which took a fifth of the CPU of a crawl of a JSON API.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ptr::null_mut;

/// A small block's size is a multiple of this, and so is its address.
const STEP: usize = 8;
const LARGEST: usize = 512;
/// Blocks beyond this many bytes go back to the standard allocator, so that other sizes can use their memory.
const MAX_KEPT_BYTES: usize = 8 << 20;

struct FreeLists {
    /// The first free block of each size. A free block starts with the address of the next.
    first: [Cell<*mut u8>; LARGEST / STEP + 1],
    kept_bytes: Cell<usize>,
}

// SAFETY: This module is compiled only for WebAssembly without atomics, which has one thread.
unsafe impl Sync for FreeLists {}

#[global_allocator]
static ALLOCATOR: FreeLists = FreeLists { first: [const { Cell::new(null_mut()) }; _], kept_bytes: Cell::new(0) };

/// Returns the layout of the block that holds a small value.
#[inline(always)]
fn small(layout: Layout) -> Option<Layout> {
    (layout.size() <= LARGEST && layout.align() <= STEP).then_some(())?;
    Layout::from_size_align(layout.size().next_multiple_of(STEP), STEP).ok()
}

// SAFETY: Every block comes from `System`, and goes back to it with the layout that it came with, since `small` depends
// on the caller's layout alone. No size is zero, so a small block has the room and the alignment for an address. A block
// is in a list only between its `dealloc` and its next `alloc`.
unsafe impl GlobalAlloc for FreeLists {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let Some(block) = small(layout) else { return unsafe { System.alloc(layout) } };
        let list = &self.first[block.size() / STEP];
        if list.get().is_null() {
            return unsafe { System.alloc(block) };
        }
        self.kept_bytes.set(self.kept_bytes.get() - block.size());
        list.replace(unsafe { list.get().cast::<*mut u8>().read() })
    }

    #[inline]
    unsafe fn dealloc(&self, address: *mut u8, layout: Layout) {
        match small(layout) {
            Some(block) if self.kept_bytes.get() < MAX_KEPT_BYTES => {
                self.kept_bytes.set(self.kept_bytes.get() + block.size());
                unsafe { address.cast::<*mut u8>().write(self.first[block.size() / STEP].replace(address)) }
            }
            block => unsafe { System.dealloc(address, block.unwrap_or(layout)) },
        }
    }

    unsafe fn realloc(&self, address: *mut u8, old: Layout, size: usize) -> *mut u8 {
        let new = unsafe { Layout::from_size_align_unchecked(size, old.align()) };
        match (small(old), small(new)) {
            (None, None) => unsafe { System.realloc(address, old, size) },
            (before, after) if before == after => address,
            _ => unsafe {
                let moved = self.alloc(new);
                if !moved.is_null() {
                    moved.copy_from_nonoverlapping(address, old.size().min(size));
                    self.dealloc(address, old);
                }
                moved
            },
        }
    }
}
