//! The types and constants of generated programs.

use std::fmt;

use super::random::Random;
use super::{FLOATS, Features, VECTORS, WIDE};

#[derive(Clone, Copy, PartialEq, Debug)]
pub struct Type {
    float: bool,
    /// The width of one lane.
    pub bits: u32,
    /// 0 for a scalar.
    pub lanes: u32,
}

pub const I1: Type = Type::int(1);
pub const I8: Type = Type::int(8);
pub const I32: Type = Type::int(32);
pub const I64: Type = Type::int(64);

impl Type {
    pub const fn int(bits: u32) -> Type {
        Type { float: false, bits, lanes: 0 }
    }

    pub const fn float(bits: u32) -> Type {
        Type { float: true, bits, lanes: 0 }
    }

    pub fn by(self, lanes: u32) -> Type {
        Type { lanes, ..self }
    }

    pub fn lane(self) -> Type {
        self.by(0)
    }

    /// The same shape with integer lanes of this width.
    pub fn with_bits(self, bits: u32) -> Type {
        Type::int(bits).by(self.lanes)
    }

    pub fn is_float(self) -> bool {
        self.float
    }

    pub fn total_bits(self) -> u32 {
        self.bits * self.lanes.max(1)
    }

    pub fn bytes(self) -> u32 {
        self.total_bits().div_ceil(8)
    }

    /// Whether any bytes are a value of this type, which holds for neither `i20` nor `x86_fp80`.
    pub fn fits_memory(self) -> bool {
        self.bits.is_multiple_of(8) && self.lane() != Type::float(80)
    }

    /// The spelling in an intrinsic's name.
    pub fn suffix(self) -> String {
        let lanes = if self.lanes == 0 { String::new() } else { format!("v{}", self.lanes) };
        format!("{lanes}{}{}", if self.float { 'f' } else { 'i' }, self.bits)
    }

    /// A constant with each lane from `lane`.
    pub fn each<T: fmt::Display>(self, mut lane: impl FnMut() -> T) -> String {
        if self.lanes == 0 {
            return lane().to_string();
        }
        format!("<{}>", (0..self.lanes).map(|_| format!("{} {}", self.lane(), lane())).collect::<Vec<_>>().join(", "))
    }

    pub fn splat(self, number: impl fmt::Display) -> String {
        self.each(|| &number)
    }

    /// An integer constant whose lanes are often all the same.
    pub fn draw(self, random: &mut Random, lane: impl Fn(&mut Random) -> i128) -> String {
        if random.one_in(2) { self.splat(lane(random)) } else { self.each(|| lane(random)) }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (self.float, self.bits) {
            _ if self.lanes != 0 => write!(f, "<{} x {}>", self.lanes, self.lane()),
            (false, bits) => write!(f, "i{bits}"),
            (true, 16) => f.write_str("half"),
            (true, 32) => f.write_str("float"),
            (true, 64) => f.write_str("double"),
            (true, 80) => f.write_str("x86_fp80"),
            (true, _) => f.write_str("fp128"),
        }
    }
}

pub fn palette(random: &mut Random, features: Features) -> Vec<Type> {
    let mut palette: Vec<Type> =
        (0..2 + random.below(2)).map(|_| Type::int(random.pick(&[8, 16, 32, 32, 64, 64]))).collect();
    palette.push(random.pick(&[I1, I32, I64]));
    if random.one_in(4) {
        palette.push(Type::int(random.pick(&[2, 3, 7, 12, 24, 31, 33, 40, 48, 56, 63])));
    }
    if features & WIDE != 0 {
        palette.extend([(); 2].map(|()| Type::int(random.pick(&[128, 128, 128, 65, 72, 96, 127, 129, 192, 256]))));
    }
    if features & FLOATS != 0 {
        let long = if features & super::NO_X87 != 0 { 128 } else { 80 };
        palette.extend([(); 3].map(|()| Type::float(random.pick(&[32, 32, 32, 32, 64, 64, 64, 64, 16, long, 128]))));
    }
    if features & VECTORS != 0 {
        let lanes = random.pick(&[2, 2, 4, 4, 4, 8, 8, 16, 32, 1, 3, 6]);
        let vectors = palette.iter().map(|ty| ty.by(lanes)).filter(|ty| ty.bits <= 64 && ty.total_bits() <= 512);
        let vectors: Vec<Type> = vectors.collect();
        palette.extend(vectors.repeat(2));
        let whole = random.pick(&[8, 16, 32, 64]);
        palette.push(Type::int(whole).by(random.pick(&[128, 256]) / whole));
    }
    palette
}
