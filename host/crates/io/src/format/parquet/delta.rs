//! Steps through `DELTA_BINARY_PACKED` integers, to learn what decoding strings would take.

fn varint(bytes: &mut &[u8]) -> Option<u64> {
    let mut number = 0;
    for shift in (0..64).step_by(7) {
        let byte = *bytes.split_off_first()?;
        number |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(number);
        }
    }
    None
}

fn zigzag(bytes: &mut &[u8]) -> Option<i32> {
    varint(bytes).map(|zigzag| ((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64)) as i32)
}

/// Reads three counts: the values in a block, the miniblocks in a block, and the values in all.
fn header(bytes: &mut &[u8]) -> Option<[u64; 3]> {
    Some([varint(bytes)?, varint(bytes)?, varint(bytes)?])
}

pub(super) fn count(mut bytes: &[u8]) -> Option<u64> {
    header(&mut bytes).map(|[.., count]| count)
}

/// Passes each value to `visit`, and moves `bytes` past them.
pub(super) fn for_each(bytes: &mut &[u8], mut visit: impl FnMut(i32)) -> Option<()> {
    let [block, miniblocks, count] = header(bytes)?;
    let size = block.checked_div(miniblocks).filter(|size| *size > 0)?;
    let (mut value, mut left) = (zigzag(bytes)?, count.saturating_sub(1));
    if count > 0 {
        visit(value);
    }
    while left > 0 {
        let least = zigzag(bytes)?;
        for &width in bytes.split_off(..usize::try_from(miniblocks).ok()?)? {
            if left == 0 {
                break;
            }
            let width = Some(u64::from(width)).filter(|width| *width <= 32)?;
            let packed = bytes.split_off(..usize::try_from(size.checked_mul(width)? / 8).ok()?)?;
            for bit in (0..size.min(left)).map(|index| index * width) {
                let word = packed.get(bit as usize / 8..)?.iter().take(8).rev();
                let word = word.fold(0, |word, byte| word << 8 | u64::from(*byte));
                let delta = word >> (bit % 8) & ((1 << width) - 1);
                value = value.wrapping_add(least).wrapping_add(delta as i32);
                visit(value);
            }
            left -= size.min(left);
        }
    }
    Some(())
}
