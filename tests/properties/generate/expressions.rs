//! Expressions. Each guards its operands so that the result is defined, and the same on every CPU.

use super::types::{I1, I32, I64, Type};
use super::{INPUTS, NATIVE, Writer};

const FLOAT_CONSTANTS: [f64; 14] = [
    0.0,
    -0.0,
    1.0,
    -1.0,
    2.0,
    0.5,
    3.0,
    -2.5,
    0.125,
    255.0,
    4294967296.0,
    9223372036854775808.0,
    f64::INFINITY,
    f64::NAN,
];

impl Writer {
    pub(super) fn value(&mut self, ty: Type, depth: u32) -> String {
        if depth > 0 && self.random.one_in(2) {
            return self.operation(ty, depth - 1);
        }
        let (fresh, converted) = (self.random.one_in(12), self.random.one_in(5));
        let known = self.pick(|other| !fresh && (other == ty || converted && other.lanes == ty.lanes));
        match known {
            Some((value, from)) => self.convert(&value, from, ty),
            None => self.input(ty),
        }
    }

    /// A second operand, which is often a constant.
    pub(super) fn operand(&mut self, ty: Type, depth: u32) -> String {
        if self.random.below(5) < 2 { self.constant(ty) } else { self.value(ty, depth) }
    }

    pub(super) fn constant(&mut self, ty: Type) -> String {
        if !ty.is_float() {
            return ty.draw(&mut self.random, |random| random.edge(ty.bits));
        }
        let spelled = if matches!(ty.bits, 32 | 64) { ty } else { Type::float(64).by(ty.lanes) };
        let constant = spelled.each(|| format!("0x{:016X}", self.random.pick(&FLOAT_CONSTANTS).to_bits()));
        self.convert(&constant, spelled, ty)
    }

    /// A value that the compiler cannot know.
    pub(super) fn input(&mut self, ty: Type) -> String {
        let loaded = if ty.fits_memory() { ty } else { ty.with_bits(ty.bits.next_power_of_two().max(8)) };
        let offset = 8 * self.random.below((INPUTS.len() as u32 - loaded.bytes()) / 8 + 1);
        let address = self.offset("%m", INPUTS.start + offset);
        let value = self.emit(format_args!("load {loaded}, ptr {address}, align 8"));
        let value = self.convert(&value, loaded, ty);
        self.publish(&value, ty);
        self.body.values.iter_mut().filter(|known| known.name == value).for_each(|known| known.used = true);
        value
    }

    /// Converts between types of the same shape.
    pub(super) fn convert(&mut self, value: &str, from: Type, to: Type) -> String {
        let op = match (from.is_float(), to.is_float()) {
            _ if from == to => return value.into(),
            (false, false) if from.bits > to.bits => "trunc",
            (false, false) => self.random.word("zext sext"),
            (true, true) if from.bits > to.bits => "fptrunc",
            (true, true) => "fpext",
            (false, true) => self.random.word("uitofp sitofp"),
            (true, false) => return self.float_to_int(value, from, to),
        };
        self.emit(format_args!("{op} {from} {value} to {to}"))
    }

    fn float_to_int(&mut self, value: &str, from: Type, to: Type) -> String {
        let op = self.random.word("fptosi fptoui");
        if self.random.one_in(2) || !matches!(from.bits, 32 | 64) {
            return self.intrinsic(to, &format!("{op}.sat.{}.{}", to.suffix(), from.suffix()), &[(&from, value)]);
        }
        let end = 2f64.powi((to.bits - u32::from(op == "fptosi")).min(127) as i32);
        let [low, high] =
            [if op == "fptosi" { -end } else { -1.0 }, end].map(|it| from.splat(format!("0x{:016X}", it.to_bits())));
        let truth = from.with_bits(1);
        let above = self.emit(format_args!("fcmp ogt {from} {value}, {low}"));
        let below = self.emit(format_args!("fcmp olt {from} {value}, {high}"));
        let fits = self.emit(format_args!("and {truth} {above}, {below}"));
        let converted = self.emit(format_args!("{op} {from} {value} to {to}"));
        self.emit(format_args!("select {truth} {fits}, {to} {converted}, {to} zeroinitializer"))
    }

    /// The value in a form whose bits are all defined: whole bytes, and no NaN of the CPU's choosing.
    pub(super) fn exact_bits(&mut self, value: &str, ty: Type) -> (String, Type) {
        if ty.is_float() {
            let nan = self.emit(format_args!("fcmp uno {ty} {value}, {value}"));
            let truth = ty.with_bits(1);
            return (self.emit(format_args!("select {truth} {nan}, {ty} zeroinitializer, {ty} {value}")), ty);
        }
        let whole = ty.with_bits(ty.bits.next_multiple_of(8));
        (self.convert(value, ty, whole), whole)
    }

    pub(super) fn operation(&mut self, ty: Type, depth: u32) -> String {
        let value = match self.random.below(16) {
            0 | 1 => self.select(ty, depth),
            2 | 3 => {
                let same_shape = self.palette.iter().copied().filter(|it| it.lanes == ty.lanes);
                let from = self.random.pick(&same_shape.chain([ty]).collect::<Vec<_>>());
                let value = self.value(from, depth);
                self.convert(&value, from, ty)
            }
            4 => self.reinterpretation(ty, depth),
            5..=7 if ty.lanes != 0 => self.lane_move(ty, depth),
            5 => self.lane_read(ty, depth),
            _ if ty.is_float() => self.float(ty, depth),
            8..=15 if ty.bits == 1 && !self.random.one_in(4) => self.comparison(ty, depth),
            _ => self.integer(ty, depth),
        };
        // Sharing inner nodes now and then tests every rule that asks for a single use.
        if self.random.one_in(6) {
            self.publish(&value, ty);
        }
        value
    }

    /// A type to compare, for a result of this shape.
    fn compared(&mut self, truth: Type) -> Type {
        let lane = self.any_type().lane();
        if lane.by(truth.lanes).total_bits() > 512 || truth.lanes != 0 && lane.bits > 64 {
            truth.with_bits(8)
        } else {
            lane.by(truth.lanes)
        }
    }

    fn compare(&mut self, ty: Type, a: &str, b: &str) -> String {
        let (op, predicate) = match ty.is_float() {
            true => ("fcmp", self.random.word("oeq one olt ole ogt oge ord ueq une ult ule ugt uge uno")),
            false => ("icmp", self.random.word("eq ne eq ne ult ule ugt uge slt sle sgt sge")),
        };
        self.emit(format_args!("{op} {predicate} {ty} {a}, {b}"))
    }

    pub(super) fn comparison(&mut self, truth: Type, depth: u32) -> String {
        let ty = self.compared(truth);
        let a = self.value(ty, depth);
        let b = if self.random.one_in(4) { "zeroinitializer".into() } else { self.operand(ty, depth) };
        self.compare(ty, &a, &b)
    }

    pub(super) fn condition(&mut self, truth: Type, depth: u32) -> String {
        if self.random.one_in(3) { self.value(truth, depth) } else { self.comparison(truth, depth.saturating_sub(1)) }
    }

    fn select(&mut self, ty: Type, depth: u32) -> String {
        let (a, b) = (self.operand(ty, depth), self.operand(ty, depth));
        let (truth, condition) = match self.random.below(4) {
            0 => (ty.with_bits(1), self.compare(ty, &a, &b)),
            1 => (I1, self.condition(I1, depth)),
            _ => (ty.with_bits(1), self.condition(ty.with_bits(1), depth)),
        };
        self.emit(format_args!("select {truth} {condition}, {ty} {a}, {ty} {b}"))
    }

    fn reinterpretation(&mut self, ty: Type, depth: u32) -> String {
        let same_size = self.palette.iter().filter(|it| it.total_bits() == ty.total_bits() && **it != ty).copied();
        let mut sources: Vec<Type> = same_size.collect();
        sources.extend(self.palette.iter().filter(|it| it.lanes == ty.total_bits()).map(|it| it.with_bits(1)));
        sources.push(ty.with_bits(ty.bits));
        if ty.lane() == Type::float(80) {
            return self.value(ty, depth);
        }
        let from = self.random.pick(&sources);
        let mut value = self.value(from, depth);
        if from.is_float() {
            value = self.exact_bits(&value, from).0;
        }
        self.emit(format_args!("bitcast {from} {value} to {ty}"))
    }

    fn lane_number(&mut self, vector: Type) -> String {
        if !self.random.one_in(4) {
            return self.random.below(vector.lanes).to_string();
        }
        let number = self.value(I32, 0);
        if self.dead { number } else { self.emit(format_args!("urem i32 {number}, {}", vector.lanes)) }
    }

    fn lane_move(&mut self, ty: Type, depth: u32) -> String {
        let lane = ty.lane();
        if self.random.one_in(3) {
            let (scalar, number) = (self.operand(lane, depth), self.lane_number(ty));
            let vector = self.operand(ty, depth);
            let inserted = self.emit(format_args!("insertelement {ty} {vector}, {lane} {scalar}, i32 {number}"));
            if number.starts_with('%') || self.random.one_in(2) {
                return inserted;
            }
            let mask = I32.by(ty.lanes);
            return self
                .emit(format_args!("shufflevector {ty} {inserted}, {ty} poison, {mask} {}", mask.splat(number)));
        }
        let from = ty.by(self.random.pick(&[ty.lanes, ty.lanes, ty.lanes, ty.lanes.div_ceil(2), 2 * ty.lanes]));
        let from = if from.total_bits() > 512 { ty } else { from };
        let (a, b) = (self.value(from, depth), self.operand(from, depth));
        let (style, start, length) = (self.random.below(8), self.random.below(from.lanes), from.lanes);
        let mut lanes = 0..;
        let mask = I32.by(ty.lanes).each(|| {
            let at = lanes.next().unwrap_or(0);
            let source = match style {
                0 => start + at,
                1 => at / 2 + at % 2 * length + start / length.div_ceil(2) * (length / 2),
                2 => 2 * at + start % 2,
                3 => at + self.random.below(2) * length,
                4 => at ^ start,
                5 => self.random.below(length),
                _ => self.random.below(2 * length),
            };
            source % (2 * length)
        });
        self.emit(format_args!("shufflevector {from} {a}, {from} {b}, {} {mask}", I32.by(ty.lanes)))
    }

    fn lane_read(&mut self, ty: Type, depth: u32) -> String {
        let Some(&from) = self.palette.iter().find(|it| it.lanes != 0 && it.lane() == ty) else {
            return self.value(ty, depth);
        };
        let vector = self.value(from, depth);
        if ty.is_float() || self.random.one_in(2) {
            let number = self.lane_number(from);
            return self.emit(format_args!("extractelement {from} {vector}, i32 {number}"));
        }
        let op = self.random.word("add mul and or xor smin smax umin umax");
        self.intrinsic(ty, &format!("vector.reduce.{op}.{}", from.suffix()), &[(&from, &vector)])
    }

    fn float(&mut self, ty: Type, depth: u32) -> String {
        let a = self.value(ty, depth);
        let name = |op: &str| format!("{op}.{}", ty.suffix());
        // The C library's functions are there for the common formats only.
        match self.random.below(if matches!(ty.bits, 32 | 64) { 12 } else { 8 }) {
            0 => self.emit(format_args!("fneg {ty} {a}")),
            1 => self.intrinsic(ty, &name("fabs"), &[(&ty, &a)]),
            2 => {
                let sign = self.operand(ty, depth);
                let sign = self.exact_bits(&sign, ty).0;
                self.intrinsic(ty, &name("copysign"), &[(&ty, &a), (&ty, &sign)])
            }
            8 | 9 => {
                let op = self.random.word("sqrt sqrt floor ceil trunc round roundeven rint nearbyint");
                self.intrinsic(ty, &name(op), &[(&ty, &a)])
            }
            10 => {
                let (op, mut operands) =
                    (self.random.word("minnum maxnum minimum maximum"), [a, self.operand(ty, depth)]);
                // Adding zero does away with negative zeros and signalling NaNs, for which these two are loose.
                if op.ends_with("num") {
                    operands = operands.map(|value| self.emit(format_args!("fadd {ty} {value}, zeroinitializer")));
                }
                self.intrinsic(ty, &name(op), &[(&ty, &operands[0]), (&ty, &operands[1])])
            }
            11 => {
                let (b, c) = (self.operand(ty, depth), self.operand(ty, depth));
                self.intrinsic(ty, &name("fma"), &[(&ty, &a), (&ty, &b), (&ty, &c)])
            }
            _ => {
                let (op, b) = (self.random.word("fadd fsub fmul fdiv"), self.operand(ty, depth));
                let (a, b) = if self.random.one_in(4) { (b, a) } else { (a, b) };
                self.emit(format_args!("{op} {ty} {a}, {b}"))
            }
        }
    }

    fn shift_count(&mut self, ty: Type, depth: u32) -> String {
        let bits = ty.bits;
        if !self.random.one_in(3) {
            return ty.draw(&mut self.random, |it| {
                let any = it.below(bits);
                (it.pick(&[any, any, any & !7, any % 4, bits - 1, bits / 2])).into()
            });
        }
        let count = self.value(ty, depth);
        match bits.is_power_of_two() {
            _ if self.dead => count,
            true => self.emit(format_args!("and {ty} {count}, {}", ty.splat(bits - 1))),
            false => self.emit(format_args!("urem {ty} {count}, {}", ty.splat(bits))),
        }
    }

    /// Neither 0 nor -1.
    fn divisor(&mut self, ty: Type, depth: u32) -> String {
        if self.random.one_in(2) {
            return ty
                .draw(&mut self.random, |it| Some(it.edge(ty.bits)).filter(|n| !matches!(n, -1 | 0)).unwrap_or(1));
        }
        let divisor = self.value(ty, depth);
        if self.dead {
            return divisor;
        }
        let next = self.emit(format_args!("add {ty} {divisor}, {}", ty.splat(1)));
        let bad = self.emit(format_args!("icmp ult {ty} {next}, {}", ty.splat(2)));
        self.emit(format_args!("select {} {bad}, {ty} {}, {ty} {divisor}", ty.with_bits(1), ty.splat(1)))
    }

    fn integer(&mut self, ty: Type, depth: u32) -> String {
        let a = self.value(ty, depth);
        let name = |op: &str| format!("{op}.{}", ty.suffix());
        match self.random.below(if ty.bits < 3 { 12 } else { 32 }) {
            12..=17 => {
                let (op, count) = (self.random.word("shl lshr ashr"), self.shift_count(ty, depth));
                let a = if self.random.one_in(8) { ty.splat(self.random.word("1 -1")) } else { a };
                self.emit(format_args!("{op} {ty} {a}, {count}"))
            }
            18 | 19 => {
                let op = self.random.word(if self.has(NATIVE) { "udiv urem sdiv srem" } else { "udiv urem" });
                let divisor = self.divisor(ty, depth);
                self.emit(format_args!("{op} {ty} {a}, {divisor}"))
            }
            20 | 21 => {
                let op = self.random.word("smin smax umin umax uadd.sat sadd.sat usub.sat ssub.sat");
                let b = self.operand(ty, depth);
                self.intrinsic(ty, &name(op), &[(&ty, &a), (&ty, &b)])
            }
            22 => {
                let op = self.random.word(if ty.bits.is_multiple_of(16) {
                    "ctpop bitreverse bswap bswap"
                } else {
                    "ctpop bitreverse"
                });
                self.intrinsic(ty, &name(op), &[(&ty, &a)])
            }
            23 => {
                let op = self.random.word("abs abs ctlz cttz");
                self.intrinsic(ty, &name(op), &[(&ty, &a), (&I1, "false")])
            }
            24 => {
                let b = if self.random.one_in(2) { a.clone() } else { self.operand(ty, depth) };
                let (op, count) = (self.random.word("fshl fshr"), self.operand(ty, depth));
                self.intrinsic(ty, &name(op), &[(&ty, &a), (&ty, &b), (&ty, &count)])
            }
            25 => {
                let (op, b) = (self.random.word("uadd sadd usub ssub umul smul"), self.operand(ty, depth));
                let pair = format!("{{ {ty}, {} }}", ty.with_bits(1));
                let both = self.intrinsic(&pair, &name(&format!("{op}.with.overflow")), &[(&ty, &a), (&ty, &b)]);
                let overflow = self.emit(format_args!("extractvalue {pair} {both}, 1"));
                self.publish(&overflow, ty.with_bits(1));
                self.emit(format_args!("extractvalue {pair} {both}, 0"))
            }
            26 => {
                let truth = self.comparison(ty.with_bits(1), depth);
                let extended = self.convert(&truth, ty.with_bits(1), ty);
                let op = self.random.word("add sub and or xor");
                self.emit(format_args!("{op} {ty} {a}, {extended}"))
            }
            27 | 28 => self.promising(ty, &a, depth),
            29 | 30 => self.idiom(ty, &a, depth),
            _ => {
                let (op, b) = (self.random.word("add add sub sub mul and and or xor"), self.operand(ty, depth));
                let (a, b) = if self.random.one_in(5) { (b, a) } else { (a, b) };
                let lie = if self.dead && op.len() == 3 && op != "and" && op != "xor" { " nuw nsw" } else { "" };
                self.emit(format_args!("{op}{lie} {ty} {a}, {b}"))
            }
        }
    }

    /// An operation with flags, on operands that are cut down until the flags are true.
    fn promising(&mut self, ty: Type, a: &str, depth: u32) -> String {
        let (half, b) = (ty.splat(ty.bits / 2 + 1), self.operand(ty, depth));
        let (op, cut_a, cut_b) = self.random.pick(&[
            ("add nsw", "ashr", "ashr"),
            ("sub nsw", "ashr", "lshr"),
            ("mul nsw", "ashr", "ashr"),
            ("add nuw nsw", "lshr", "lshr"),
            ("mul nuw", "lshr", "lshr"),
            ("or disjoint", "shl", "lshr"),
            ("shl nsw", "ashr", ""),
            ("shl nuw", "lshr", ""),
            ("ashr exact", "shl", ""),
            ("lshr exact", "shl", ""),
        ]);
        let a = self.emit(format_args!("{cut_a} {ty} {a}, {half}"));
        let b = if cut_b.is_empty() { ty.splat(1) } else { self.emit(format_args!("{cut_b} {ty} {b}, {half}")) };
        self.emit(format_args!("{op} {ty} {a}, {b}"))
    }

    /// Shapes that have an instruction or a rule of their own, and that chance would seldom put together.
    fn idiom(&mut self, ty: Type, a: &str, depth: u32) -> String {
        let (b, count) = (self.value(ty, depth), self.shift_count(ty, 0));
        let [one, ones] = [1, -1].map(|number| ty.splat(number));
        let binary = |writer: &mut Writer, op: &str, a: &str, b: &str| writer.emit(format_args!("{op} {ty} {a}, {b}"));
        let (op, left, right) = match self.random.below(8) {
            0 => ("and or xor", binary(self, "add", a, &ones), a.into()),
            1 => ("and", binary(self, "sub", "zeroinitializer", a), a.into()),
            2 => ("and or xor add", binary(self, "xor", a, &ones), b),
            3 => ("and or xor", binary(self, "shl", &one, &count), a.into()),
            4 => ("and", binary(self, "lshr", a, &count), self.constant(ty)),
            5 => ("add sub or", b, binary(self, "shl", a, &count)),
            6 if ty.lanes == 0 && (self.has(NATIVE) && ty == I64 || ty.bits <= 32) => {
                return self.high_product(ty, a, &b);
            }
            _ => {
                let count = 1 + self.random.below(ty.bits - 1);
                let low = if self.random.one_in(2) { a } else { &b };
                let high = binary(self, "shl", a, &ty.splat(count));
                ("or xor add", high, binary(self, "lshr", low, &ty.splat(ty.bits - count)))
            }
        };
        let op = self.random.word(op);
        binary(self, op, &left, &right)
    }

    fn high_product(&mut self, ty: Type, a: &str, b: &str) -> String {
        let (wide, extend) = (ty.with_bits(2 * ty.bits), self.random.word("zext sext"));
        let [a, b] = [a, b].map(|value| self.emit(format_args!("{extend} {ty} {value} to {wide}")));
        let product = self.emit(format_args!("mul {wide} {a}, {b}"));
        let high = self.emit(format_args!("lshr {wide} {product}, {}", ty.bits));
        self.convert(&high, wide, ty)
    }
}
