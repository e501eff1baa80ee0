//! Finds bytes that are usually near, sixteen at a time and with no call. Most runs in markup are short.

use wide::u8x16;

const WIDTH: usize = 16;

#[inline(always)]
fn window(page: &[u8], at: usize) -> Option<u8x16> {
    page.get(at..)?.first_chunk::<WIDTH>().map(|bytes| u8x16::from_array(*bytes))
}

/// Returns the first position of `byte` at or after `at`.
#[inline(always)]
pub fn find(page: &[u8], mut at: usize, byte: u8) -> Option<usize> {
    for _ in 0..4 {
        let Some(bytes) = window(page, at) else { break };
        match bytes.simd_eq(u8x16::splat(byte)).to_bitmask() {
            0 => at += WIDTH,
            found => return Some(at + found.trailing_zeros() as usize),
        }
    }
    memchr::memchr(byte, &page[at..]).map(|offset| at + offset)
}

/// Moves past some or all of the bytes at `at` that are no control character, space, `>`, `/` or `=`.
#[inline(always)]
pub fn past_name_bytes(page: &[u8], at: usize) -> usize {
    let Some(bytes) = window(page, at) else { return at };
    let is = |byte| bytes.simd_eq(u8x16::splat(byte));
    let ends = bytes.min(u8x16::splat(b' ')).simd_eq(bytes) | is(b'>') | is(b'/') | is(b'=');
    at + (ends.to_bitmask() | 1 << WIDTH).trailing_zeros() as usize
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(500))]

        #[test]
        fn searches_agree_with_plain_loops(page in "([a-zé-]{0,70}[<>/= \t]?){0,4}", start in 0..40_usize) {
            let (page, at) = (page.as_bytes(), start.min(page.len()));
            let first = |is_wanted: fn(&u8) -> bool| page[at..].iter().position(is_wanted).map(|offset| at + offset);
            prop_assert_eq!(find(page, at, b'<'), first(|byte| *byte == b'<'));
            let end = first(|byte| b">/= \t".contains(byte)).unwrap_or(page.len());
            prop_assert!((at..=end).contains(&past_name_bytes(page, at)));
        }
    }
}
