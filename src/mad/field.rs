/// A big-endian bit field, placed as the InfiniBand specification's tables place it.
#[derive(Clone, Copy, Debug)]
pub struct Field {
    offset: usize,
    width: usize,
}

impl Field {
    pub const fn new(offset: usize, width: usize) -> Self {
        Self { offset, width }
    }

    /// Bytes past the end of `data` read as zero; [`super::Reply`] refuses short replies first.
    pub fn read(self, data: &[u8]) -> u64 {
        let rest = data.get(self.offset / 8..).unwrap_or_default();
        let padded = || std::array::from_fn(|index| rest.get(index).copied().unwrap_or(0));
        let covering = u128::from_be_bytes(rest.first_chunk().copied().unwrap_or_else(padded));
        (covering << (self.offset % 8) >> (128 - self.width)) as u64
    }

    pub fn write(self, data: &mut [u8], value: u64) {
        let end = self.offset + self.width;
        let shift = end.next_multiple_of(8) - end;
        let (mut mask, mut bits) = (u128::from(self.max()) << shift, u128::from(value) << shift);
        for byte in data[self.offset / 8..end.div_ceil(8)].iter_mut().rev() {
            *byte = *byte & !(mask as u8) | (bits & mask) as u8;
            (mask, bits) = (mask >> 8, bits >> 8);
        }
    }

    pub const fn max(self) -> u64 {
        u64::MAX >> (64 - self.width)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bit_zero_is_the_top_of_the_first_byte() {
        let data = [0x12, 0x34, 0x56, 0x78, 0x9a];
        assert_eq!(Field::new(0, 4).read(&data), 0x1);
        assert_eq!(Field::new(4, 16).read(&data), 0x2345);
        assert_eq!(Field::new(8, 27).read(&data), 0x3456_789a >> 5);
    }

    #[test]
    fn a_write_leaves_its_neighbours_alone() {
        let mut data = [0xff; 3];
        Field::new(4, 12).write(&mut data, 0x0a5);
        assert_eq!(data, [0xf0, 0xa5, 0xff]);
    }
}
