//! One random operation as IR text, with memory that holds operands for it.

mod lanes;
mod networks;

use std::fmt::{self, Write};

use quickcheck::{Arbitrary, Gen};

/// The bytes set aside for each operand and for the result.
pub const ROOM: usize = 512;
const RESULT: usize = 3 * ROOM;
const RUNS: usize = 6;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Integer,
    /// Small enough for BPF's stack.
    SmallInteger,
    Float,
    IntegerVector,
    FloatVector,
    Lanes,
    Shuffle,
    Network,
}

impl Kind {
    pub const ALL: [Kind; 8] = [
        Kind::Integer,
        Kind::SmallInteger,
        Kind::Float,
        Kind::IntegerVector,
        Kind::FloatVector,
        Kind::Lanes,
        Kind::Shuffle,
        Kind::Network,
    ];
}

#[derive(Clone, Copy, PartialEq)]
struct Type {
    /// LLVM's name for a float, and the bits of its exponent.
    float: Option<(&'static str, usize)>,
    bits: usize,
    /// 0 for a scalar.
    lanes: usize,
}

const fn int(bits: usize) -> Type {
    Type { float: None, bits, lanes: 0 }
}

const fn float(name: &'static str, exponent: usize, bits: usize) -> Type {
    Type { float: Some((name, exponent)), bits, lanes: 0 }
}

const FLOATS: [Type; 6] = [
    float("float", 8, 32),
    float("double", 11, 64),
    float("half", 5, 16),
    float("bfloat", 8, 16),
    float("x86_fp80", 15, 80),
    float("fp128", 15, 128),
];

impl Type {
    fn by(self, lanes: usize) -> Type {
        Type { lanes, ..self }
    }

    fn suffix(self) -> String {
        let kind = self.float.map_or("i", |(name, _)| if name == "bfloat" { "bf" } else { "f" });
        format!("{}{kind}{}", if self.lanes > 0 { format!("v{}", self.lanes) } else { String::new() }, self.bits)
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.float {
            _ if self.lanes > 0 => write!(f, "<{} x {}>", self.lanes, self.by(0)),
            Some((name, _)) => f.write_str(name),
            None => write!(f, "i{}", self.bits),
        }
    }
}

#[derive(Clone)]
struct Value {
    ty: Type,
    name: String,
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {}", self.ty, self.name)
    }
}

#[derive(Clone, Default)]
pub struct Operation {
    pub body: String,
    pub declarations: Vec<String>,
    pub memories: Vec<Vec<u8>>,
}

struct Writer<'a> {
    out: Operation,
    source: &'a mut Gen,
    kind: Kind,
    values: usize,
    operands: usize,
}

impl Operation {
    pub fn new(kind: Kind, source: &mut Gen) -> Operation {
        let out = Operation { memories: vec![vec![0xa5; 4 * ROOM]; RUNS], ..Operation::default() };
        let mut w = Writer { out, source, kind, values: 0, operands: 0 };
        let lanes = match kind {
            Kind::Integer | Kind::SmallInteger | Kind::Float => 0,
            _ => w.pick(&[1, 2, 2, 3, 4, 4, 4, 6, 8, 8, 8, 16, 16, 17, 32]),
        };
        let is_float = matches!(kind, Kind::Float | Kind::FloatVector) || (kind == Kind::Lanes && w.below(3) == 0);
        let ty = if is_float { w.float_type(lanes) } else { w.int_type(lanes) };
        let result = match kind {
            Kind::Shuffle => w.shuffle_registers(),
            Kind::Network => w.network(),
            Kind::Lanes => w.move_lanes(ty),
            _ if is_float => w.float_operation(ty),
            _ => w.integer_operation(ty),
        };
        w.store(result);
        w.out
    }
}

impl Writer<'_> {
    fn below(&mut self, limit: usize) -> usize {
        let all: Vec<usize> = (0..limit).collect();
        self.pick(&all)
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        *self.source.choose(choices).unwrap()
    }

    fn word(&mut self, words: &'static str) -> &'static str {
        self.pick(&words.split_whitespace().collect::<Vec<_>>())
    }

    fn int_type(&mut self, lanes: usize) -> Type {
        let widths: &[usize] = match self.kind {
            Kind::SmallInteger => &[1, 3, 8, 16, 24, 32, 48, 64, 96, 128],
            _ if lanes == 0 => &[1, 2, 7, 8, 13, 16, 24, 32, 40, 64, 65, 96, 128, 128, 129, 192, 256, 640],
            _ => &[8, 8, 8, 16, 16, 16, 32, 32, 32, 64, 64, 64, 1, 1, 5, 12, 24, 128],
        };
        int(self.pick(widths)).by(lanes)
    }

    fn float_type(&mut self, lanes: usize) -> Type {
        FLOATS[if lanes == 0 { self.below(6) } else { self.pick(&[0, 0, 0, 0, 1, 1, 1, 1, 2]) }].by(lanes)
    }

    fn emit(&mut self, ty: Type, text: impl fmt::Display) -> Value {
        self.values += 1;
        let _ = writeln!(self.out.body, "  %v{} = {text}", self.values);
        Value { ty, name: format!("%v{}", self.values) }
    }

    fn address(&mut self, offset: usize) -> String {
        format!("ptr {}", self.emit(int(64), format!("getelementptr i8, ptr %m, i64 {offset}")).name)
    }

    fn call(&mut self, ty: Type, name: &str, args: &[&Value]) -> Value {
        let types: Vec<_> = args.iter().map(|arg| arg.ty.to_string()).collect();
        self.out.declarations.push(format!("declare {ty} @llvm.{name}({})\n", types.join(", ")));
        let args: Vec<_> = args.iter().map(|arg| arg.to_string()).collect();
        self.emit(ty, format!("call {ty} @llvm.{name}({})", args.join(", ")))
    }

    fn binary(&mut self, op: &str, a: &Value, b: &Value) -> Value {
        self.emit(if op.contains("cmp") { int(1).by(a.ty.lanes) } else { a.ty }, format!("{op} {a}, {}", b.name))
    }

    fn convert(&mut self, op: &str, a: &Value, ty: Type) -> Value {
        self.emit(ty, format!("{op} {a} to {ty}"))
    }

    fn select(&mut self, condition: &Value, a: &Value, b: &Value) -> Value {
        self.emit(a.ty, format!("select {condition}, {a}, {b}"))
    }

    fn constant(&mut self, ty: Type, mut lane: impl FnMut(&mut Self) -> i64) -> Value {
        let mut cut = |this: &mut Self| lane(this) << (64 - ty.bits.min(64)) >> (64 - ty.bits.min(64));
        if ty.lanes == 0 {
            return Value { ty, name: cut(self).to_string() };
        }
        let lanes: Vec<_> = (0..ty.lanes).map(|_| format!("{} {}", ty.by(0), cut(self))).collect();
        Value { ty, name: format!("<{}>", lanes.join(", ")) }
    }

    /// The bits of one lane, lowest first. Runs of equal bits find the carries and the edges of ranges.
    fn lane_bits(&mut self, ty: Type) -> Vec<bool> {
        let (calm, mut bit) = (self.pick(&[2, 2, 8, 40, 200]), bool::arbitrary(self.source));
        let mut next = |_| {
            bit ^= u8::arbitrary(self.source) as usize % calm == 1;
            bit
        };
        let mut bits: Vec<bool> = (0..ty.bits).map(&mut next).collect();
        let Some((_, width)) = ty.float else {
            bits[ty.bits - 1] ^= self.below(4) == 0;
            return bits;
        };
        let (start, bias) = (ty.bits - 1 - width, (1 << (width - 1)) - 1);
        let exponent = match self.below(8) {
            0 => 0,
            1 => 2 * bias + 1,
            2 | 3 => (bias + self.below(140)).min(2 * bias),
            _ => bias - 3 + self.below(14),
        };
        if self.below(3) == 0 {
            bits[..start].fill(false);
        }
        (0..width).for_each(|at| bits[start + at] = exponent >> at & 1 != 0);
        if ty.bits == 80 {
            bits[63] = exponent != 0;
        }
        bits
    }

    fn load(&mut self, ty: Type) -> Value {
        if !ty.bits.is_multiple_of(8) {
            let wide =
                int(ty.bits.next_multiple_of(if ty.lanes > 0 { self.pick(&[8, 16, 32, 64]) } else { 8 })).by(ty.lanes);
            let loaded = self.load(wide);
            return self.convert("trunc", &loaded, ty);
        }
        let start = self.operands % 3 * ROOM;
        self.operands += 1;
        for run in 0..RUNS {
            let bits: Vec<bool> = (0..ty.lanes.max(1)).flat_map(|_| self.lane_bits(ty)).collect();
            for (at, byte) in bits.chunks(8).enumerate() {
                let memory = &mut self.out.memories[run];
                let fresh = byte.iter().rev().fold(0, |byte, &bit| byte << 1 | u8::from(bit));
                // In the first run, an operand equals the first if it has the same type.
                memory[start + at] = if run == 0 && start > 0 && ty.float.is_none() { memory[at] } else { fresh };
            }
        }
        let (address, align) = (self.address(start), self.pick(&[1, 2, 8, 16]));
        self.emit(ty, format!("load {ty}, {address}, align {align}"))
    }

    /// Loaded, or the same in all lanes, or constant.
    fn operand(&mut self, ty: Type) -> Value {
        let small = |this: &mut Self| {
            this.pick(&[0, 1, 2, 3, 7, 8, 10, 16, 31, 63, 64, 65, 127, 255, -1, -2, -8, -128, 1 << 31])
        };
        match self.below(8) {
            0 | 1 if ty.float.is_none() => {
                let number = small(self);
                self.constant(ty, |_| number)
            }
            2 if ty.float.is_none() => self.constant(ty, small),
            3 if ty.lanes > 0 => {
                let scalar = self.load(ty.by(0));
                let first = self.emit(ty, format!("insertelement {ty} poison, {scalar}, i64 0"));
                self.emit(ty, format!("shufflevector {first}, {ty} poison, {} zeroinitializer", int(32).by(ty.lanes)))
            }
            4 if ty.float.is_none() && ty.bits >= 16 => {
                let (narrow, op) = (self.load(int(ty.bits / 2).by(ty.lanes)), self.word("zext sext"));
                self.convert(op, &narrow, ty)
            }
            _ => self.load(ty),
        }
    }

    fn store(&mut self, mut value: Value) {
        // Which NaN arithmetic gives is left open.
        if value.ty.float.is_some() && !matches!(self.kind, Kind::Shuffle | Kind::Network) {
            let (is_nan, zero) =
                (self.binary("fcmp uno", &value, &value), Value { name: "zeroinitializer".into(), ..value });
            value = self.select(&is_nan, &zero, &value);
        }
        let (address, align) = (self.address(RESULT), self.pick(&[1, 4, 16]));
        let _ = writeln!(self.out.body, "  store {value}, {address}, align {align}");
    }

    fn integer_operation(&mut self, ty: Type) -> Value {
        let (a, b, suffix) = (self.load(ty), self.operand(ty), ty.suffix());
        let flag = self.constant(int(1), |_| 0);
        match self.below(14) {
            12 | 13 if ty.bits <= 32 => self.promoted_arithmetic(&a, &b),
            0..=2 => {
                let op = self.word("add sub mul mul and or xor shl lshr ashr shl lshr ashr");
                if op.contains("sh") && ty.lanes > 0 {
                    let bits = self.constant(ty, |_| ty.bits as i64);
                    let count = self.binary("urem", &b, &bits);
                    return self.binary(op, &a, &count);
                }
                self.binary(op, &a, &b)
            }
            3 if ty.bits > 2 => {
                // A constant divisor stays one, unless it would trap.
                let [one, three] = [1, 3].map(|number| self.constant(ty, |_| number));
                let is_safe =
                    !b.name.starts_with('%') && !b.name.split([' ', ',', '>']).any(|lane| ["0", "-1"].contains(&lane));
                let next = self.binary("add", &b, &one);
                let (traps, op) = (self.binary("icmp ule", &next, &one), self.word("udiv sdiv urem srem"));
                let divisor = if is_safe { b } else { self.select(&traps, &three, &b) };
                self.binary(op, &a, &divisor)
            }
            4 => {
                let test = self.word("eq ne ult ule ugt uge slt sle sgt sge");
                let mask = self.binary(&format!("icmp {test}"), &a, &b);
                self.use_mask(mask, &a)
            }
            5 | 6 => {
                let name = self.word("smin smax umin umax uadd.sat sadd.sat usub.sat ssub.sat ushl.sat sshl.sat");
                self.call(ty, &format!("{name}.{suffix}"), &[&a, &b])
            }
            7 => match self.word("ctpop bitreverse bswap ctlz cttz abs") {
                "bswap" if !ty.bits.is_multiple_of(16) => a,
                name @ ("ctlz" | "cttz" | "abs") => self.call(ty, &format!("{name}.{suffix}"), &[&a, &flag]),
                name => self.call(ty, &format!("{name}.{suffix}"), &[&a]),
            },
            8 => {
                let (low, name) = (if self.below(2) == 0 { a.clone() } else { self.load(ty) }, self.word("fshl fshr"));
                self.call(ty, &format!("{name}.{suffix}"), &[&a, &low, &b])
            }
            9 => {
                let name = format!("@llvm.{}.with.overflow.{suffix}", self.word("uadd sadd usub ssub umul smul"));
                let pair = format!("{{{ty}, {}}}", int(1).by(ty.lanes));
                self.out.declarations.push(format!("declare {pair} {name}({ty}, {ty})\n"));
                let both = self.emit(ty, format!("call {pair} {name}({a}, {b})"));
                self.emit(int(1).by(ty.lanes), format!("extractvalue {pair} {}, 1", both.name))
            }
            _ => match (self.int_type(ty.lanes), self.word("zext sext")) {
                (other, _) if other.bits < ty.bits => self.convert("trunc", &a, other),
                (other, op) if other.bits > ty.bits => self.convert(op, &a, other),
                _ => b,
            },
        }
    }

    /// What C makes of arithmetic on narrow types: it is done with wider ones, and cut back.
    fn promoted_arithmetic(&mut self, a: &Value, b: &Value) -> Value {
        let (bits, wide) = (a.ty.bits, int(a.ty.bits * self.pick(&[2, 2, 4])).by(a.ty.lanes));
        let extensions = self.pick(&[["zext"; 2], ["zext"; 2], ["sext"; 2], ["zext", "sext"]]);
        let (x, y) = (self.convert(extensions[0], a, wide), self.convert(extensions[1], b, wide));
        let [one, width] = [1, bits as i64].map(|number| self.constant(wide, |_| number));
        let named = |this: &mut Self, name: &str, a: &Value, b: &Value| {
            this.call(wide, &format!("{name}.{}", wide.suffix()), &[a, b])
        };
        let result = match self.below(4) {
            0 => {
                let sum = self.binary("add", &x, &one);
                let sum = self.binary("add", &sum, &y);
                self.binary("lshr", &sum, &one)
            }
            1 => {
                let product = self.binary("mul", &x, &y);
                self.binary("lshr", &product, &width)
            }
            2 => {
                let other = self.operand(wide);
                named(self, "usub.sat", &x, &other)
            }
            _ => {
                let (least, last) = (self.pick(&[0, -1 << (bits - 1)]), self.word("smin umin"));
                let [low, high] = [least, least + (1 << bits) - 1].map(|bound| self.constant(wide, |_| bound));
                let value = self.load(wide);
                let raised = named(self, "smax", &value, &low);
                named(self, last, &raised, &high)
            }
        };
        self.convert("trunc", &result, a.ty)
    }

    fn use_mask(&mut self, mask: Value, data: &Value) -> Value {
        let wide = self.int_type(mask.ty.lanes);
        match self.below(5) {
            0 if wide.bits > 1 => self.convert("sext", &mask, wide),
            1 if wide.bits > 1 => self.convert("zext", &mask, wide),
            2 | 3 => {
                let other = self.operand(data.ty);
                self.select(&mask, data, &other)
            }
            _ => mask,
        }
    }

    fn float_operation(&mut self, ty: Type) -> Value {
        let (a, b, suffix, integer) = (self.load(ty), self.operand(ty), ty.suffix(), self.int_type(ty.lanes));
        match self.below(10) {
            0 => {
                let op = self.word("fadd fsub fmul fdiv frem");
                self.binary(op, &a, &b)
            }
            1 | 2 => {
                let test = self.word("oeq one olt ole ogt oge ord ueq une ult ule ugt uge uno");
                let mask = self.binary(&format!("fcmp {test}"), &a, &b);
                self.use_mask(mask, &a)
            }
            3 => {
                let name = self.word("fabs sqrt floor ceil trunc roundeven round rint");
                let negated = self.emit(ty, format!("fneg {a}"));
                self.call(ty, &format!("{name}.{suffix}"), &[&negated])
            }
            4 => {
                let name = self.word("minnum maxnum minimum maximum copysign");
                let result = self.call(ty, &format!("{name}.{suffix}"), &[&a, &b]);
                // Which zero the first two pick is left open.
                if name.ends_with("num") {
                    self.binary("fadd", &result, &Value { ty, name: "zeroinitializer".into() })
                } else {
                    result
                }
            }
            5 => match self.float_type(ty.lanes) {
                other if other.bits < ty.bits => self.convert("fptrunc", &a, other),
                other if other.bits > ty.bits => self.convert("fpext", &a, other),
                _ => self.call(ty, &format!("fma.{suffix}"), &[&a, &b, &a]),
            },
            6 | 7 => {
                let (number, op) = (self.load(integer), self.word("sitofp uitofp"));
                self.convert(op, &number, ty)
            }
            _ => {
                let op = self.word("fptosi fptoui");
                self.call(integer, &format!("{op}.sat.{}.{suffix}", integer.suffix()), &[&a])
            }
        }
    }
}
