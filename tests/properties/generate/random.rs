//! A generator that is cheap to seed, since each statement has its own: SplitMix64.

#[derive(Default)]
pub struct Random(pub u64);

impl Random {
    pub fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    pub fn below(&mut self, end: u32) -> u32 {
        (self.next() % u64::from(end)) as u32
    }

    pub fn one_in(&mut self, cases: u32) -> bool {
        self.below(cases) == 0
    }

    pub fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.below(items.len() as u32) as usize].clone()
    }

    /// One word of a list.
    pub fn word<'a>(&mut self, words: &'a str) -> &'a str {
        self.pick(&words.split_whitespace().collect::<Vec<_>>())
    }

    /// A signed number of `bits` bits, most often one that some rule or encoding treats specially.
    pub fn edge(&mut self, bits: u32) -> i128 {
        let bits = bits.min(128);
        let (power, other) = (1i128 << self.below(bits), 1i128 << self.below(bits));
        let boundary = 1i128 << self.pick(&[7, 8, 15, 16, 31, 32, 63, bits - 1, bits - 1]);
        let number = match self.below(16) {
            0..=2 => i128::from(self.below(3)) - 1,
            3..=5 => i128::from(self.below(18)),
            6 => i128::from(self.below(300)) - 150,
            7 => power,
            8 => power.wrapping_sub(1),
            9 => power.wrapping_sub(other),
            10 => !power,
            11 => 0xff << (8 * self.below(bits.div_ceil(8))),
            12 => boundary.wrapping_neg(),
            13 | 14 => boundary.wrapping_sub(self.below(2).into()),
            _ => i128::from(self.next()) << 64 | i128::from(self.next()),
        };
        number << (128 - bits) >> (128 - bits)
    }
}
