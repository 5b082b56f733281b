//! What each pure operation means, as a formula. A test holds this against `ir::eval`.
//!
//! Every value is its bits, with a vector's lane 0 lowest. Nothing is assumed about undefined behaviour: a zero divisor
//! and an oversized shift have their stated results. Arithmetic gives one fixed NaN, so a claim about a float compares
//! with [`Value::same_number`] where the NaN is left open.

use super::solver::{Bv, Query};
pub use super::tables::vocabulary::is_test;
use crate::ir::Type;

#[derive(Clone, Debug)]
pub struct Value {
    pub ty: Type,
    pub bits: Bv,
}

impl Value {
    pub fn int(bits: Bv) -> Value {
        Value { ty: Type::int(bits.width), bits }
    }

    pub fn unknown(query: &mut Query, label: &str, ty: Type) -> Value {
        Value { ty, bits: query.unknown(label, ty.bits()) }
    }

    pub fn splat(ty: Type, lane: &Bv) -> Value {
        Value { ty, bits: Bv::join((0..ty.lanes()).map(|_| lane.resize(ty.lane_bits(), true))) }
    }

    pub fn lane(&self, index: u32) -> Bv {
        self.bits.slice(index * self.ty.lane_bits(), self.ty.lane_bits())
    }

    /// For a scalar float.
    pub fn is_nan(&self) -> Bv {
        Bv::truth(format_args!("(fp.isNaN {})", float(self.ty, &self.bits)))
    }

    /// Whether each lane has the other's bits, or both are NaNs.
    pub fn same_number(&self, other: &Value) -> Bv {
        if !self.ty.is_float() {
            return self.bits.equals(&other.bits);
        }
        let nan = |bits: &Bv| Bv::truth(format_args!("(fp.isNaN {})", float(self.ty, bits)));
        let lanes = (0..self.ty.lanes()).map(|at| (self.lane(at), other.lane(at)));
        Bv::all(lanes.map(|(a, b)| a.equals(&b).or(&nan(&a).and(&nan(&b)))))
    }
}

/// Whether the operation may give any NaN where it gives one.
pub fn picks_nan(op: &str) -> bool {
    let arithmetic = "fadd fsub fmul fdiv sqrt fma fmuladd minnum maxnum minimum maximum floor ceil roundtozero \
                      roundeven roundaway rint fptrunc fpext";
    arithmetic.split_whitespace().any(|known| known == op)
}

/// The result of the operation that tables call `op`, if it has a formula.
pub fn apply(query: &mut Query, op: &str, ty: Type, args: &[Value]) -> Option<Value> {
    let from = args.first()?.ty;
    let is_lane = |index: &Value, at: u32| {
        index.bits.op("urem", &index.bits.like(from.lanes().into())).equals(&index.bits.like(at.into()))
    };
    let bits = match (op, args) {
        ("bitcast" | "opaque", [value]) if ty.bits() == from.bits() => value.bits.clone(),
        ("splat", [value]) => Value::splat(ty, &value.bits).bits,
        ("extractlane", [vector, index]) => {
            (1..from.lanes()).fold(vector.lane(0), |rest, at| is_lane(index, at).choose(&vector.lane(at), &rest))
        }
        ("insertlane", [vector, lane, index]) => {
            Bv::join((0..ty.lanes()).map(|at| is_lane(index, at).choose(&lane.bits, &vector.lane(at))))
        }
        ("select", [condition, then, otherwise]) if !from.is_vector() => {
            condition.bits.choose(&then.bits, &otherwise.bits)
        }
        _ => {
            let mut lanes = Vec::new();
            for at in 0..ty.lanes() {
                let mut args: Vec<Bv> = args.iter().map(|arg| query.share(arg.lane(at))).collect();
                // These commute, but the solver could not find that out.
                if matches!(op, "fadd" | "fmul" | "fma") {
                    args[..2].sort_by_cached_key(|arg| (query.first_unknown(arg), arg.to_string()));
                } else if matches!(op, "mul" | "umulhi" | "smulhi" | "umulo" | "smulo") {
                    args[..2].sort_by_key(Bv::to_string);
                }
                let is_float = from.is_float() || op.ends_with("tofp");
                let lane =
                    if is_float { float_lane(query, op, ty, from, &args) } else { integer_lane(query, op, ty, &args) }?;
                lanes.push(lane.resize(ty.lane_bits(), true));
            }
            Bv::join(lanes)
        }
    };
    Some(Value { ty, bits: query.share(bits) })
}

/// Whether the operation's result is specified for these operands.
pub fn is_specified(query: &mut Query, op: &str, ty: Type, args: &[Value]) -> Bv {
    match (op, args) {
        ("fptosi" | "fptoui", [value]) => {
            Bv::all((0..ty.lanes()).map(|at| to_integer(query, ty, value.ty, &value.lane(at), op == "fptosi").0))
        }
        _ => Bv::TRUE,
    }
}

fn integer_lane(query: &mut Query, op: &str, ty: Type, args: &[Bv]) -> Option<Bv> {
    let a = &args[0];
    let b = &args[args.len().min(2) - 1];
    let c = &args[args.len() - 1];
    let width = a.width;
    let signed = op.starts_with('s');
    let count = |count: &Bv| match width {
        1 => count.like(0),
        _ => count.op("urem", &count.like(width.into())),
    };
    let wide = |value: &Bv| value.resize(2 * width, signed);
    let funnel = |name: &str, low: &Bv, by: &Bv| {
        Bv::join([low.clone(), a.clone()]).op(name, &count(by).resize(2 * width, false))
    };
    let pieces = |size: u32| (0..width / size).map(move |at| a.slice(at * size, size));
    let overflows = |exact: &Bv| wide(&exact.slice(0, width)).equals(exact).not();
    Some(match op {
        "add" | "sub" | "mul" | "and" | "or" | "xor" | "urem" | "srem" => a.op(op, b),
        "ptradd" => a.op("add", b),
        "umulhi" | "smulhi" => wide(a).op("mul", &wide(b)).slice(width, width),
        "udiv" | "sdiv" => b.choose(&a.op(op, b), b),
        "shl" | "lshr" | "ashr" => a.op(op, &count(b)),
        "rotl" => funnel("shl", a, b).slice(width, width),
        "rotr" => funnel("lshr", a, b).slice(0, width),
        "fshl" => funnel("shl", b, c).slice(width, width),
        "fshr" => funnel("lshr", b, c).slice(0, width),
        "ctpop" => count_ones(a).resize(width, false),
        "ctlz" | "cttz" => (0..width).rev().fold(a.like(width.into()), |rest, zeros| {
            a.slice(if op == "cttz" { zeros } else { width - 1 - zeros }, 1).choose(&a.like(zeros.into()), &rest)
        }),
        "bswap" if width.is_multiple_of(8) => Bv::join(pieces(8).rev()),
        "bitreverse" => Bv::join(pieces(1).rev()),
        "abs" => a.sign().choose(&a.like(0).op("sub", a), a),
        "smin" | "umin" => a.is(if signed { "slt" } else { "ult" }, b).choose(a, b),
        "smax" | "umax" => a.is(if signed { "slt" } else { "ult" }, b).choose(b, a),
        "uaddo" | "saddo" | "usubo" | "ssubo" | "umulo" | "smulo" => {
            overflows(&query.share(wide(a).op(&op[1..4], &wide(b))))
        }
        "uaddsat" | "saddsat" | "usubsat" | "ssubsat" | "ushlsat" | "sshlsat" => {
            let right = if op.ends_with("shlsat") { count(b).resize(2 * width, false) } else { wide(b) };
            let exact = query.share(wide(a).op(&op[1..4], &right));
            let largest = if signed { a.like(-1).op("lshr", &a.like(1)) } else { a.like(-i64::from(op != "usubsat")) };
            let nearest = if signed { a.sign().choose(&largest.not(), &largest) } else { largest };
            overflows(&exact).choose(&nearest, &exact.slice(0, width))
        }
        "eq" => a.equals(b),
        "ne" => a.equals(b).not(),
        "ult" | "ule" | "ugt" | "uge" | "slt" | "sle" | "sgt" | "sge" => a.is(op, b),
        "select" => a.choose(b, c),
        "trunc" | "zext" | "sext" | "ptrtoint" | "inttoptr" | "addrspacecast" => a.resize(ty.lane_bits(), signed),
        _ => return None,
    })
}

/// The sum of the halves' counts, which the solver can compare with code that counts in the same way.
fn count_ones(bits: &Bv) -> Bv {
    if bits.width == 1 {
        return bits.clone();
    }
    let half = bits.width / 2;
    let [low, high] = [bits.slice(0, half), bits.slice(half, bits.width - half)]
        .map(|part| count_ones(&part).resize(bits.width.ilog2() + 1, false));
    low.op("add", &high)
}

/// The bits of the exponent, and those of the significand with its leading one.
fn format(ty: Type) -> (u32, u32) {
    match ty.lane() {
        Type::F16 => (5, 11),
        Type::BF16 => (8, 8),
        Type::F32 => (8, 24),
        Type::F64 => (11, 53),
        Type::F80 => (15, 64),
        _ => (15, 113),
    }
}

fn to_fp(ty: Type) -> String {
    format!("(_ to_fp {} {})", format(ty).0, format(ty).1)
}

/// The x87 stores the leading one, which is taken to agree with the exponent.
fn float(ty: Type, bits: &Bv) -> String {
    let bits = if ty.lane() == Type::F80 { Bv::join([bits.slice(0, 63), bits.slice(64, 16)]) } else { bits.clone() };
    format!("({} {bits})", to_fp(ty))
}

fn float_bits(query: &mut Query, ty: Type, number: &str) -> Bv {
    let width = format(ty).0 + format(ty).1;
    let bits = format!("(let ((it {number})) (ite (fp.isNaN it) {} (fp.to_ieee_bv it)))", Bv::number(width, -1));
    let bits = query.share(Bv::new(width, bits));
    if ty.lane() != Type::F80 {
        return bits;
    }
    Bv::join([bits.slice(0, 63), bits.slice(63, 15).is_zero().not(), bits.slice(63, 16)])
}

/// Whether the whole part fits the type, and the nearest number that does.
fn to_integer(query: &mut Query, ty: Type, from: Type, bits: &Bv, signed: bool) -> (Bv, Bv) {
    let width = ty.lane_bits();
    let number = float(from, bits);
    let whole = format!("(fp.roundToIntegral RTZ {number})");
    let end = format!("({} RNE {}.0)", to_fp(from), num_bigint::BigUint::from(1u8) << (width - u32::from(signed)));
    let least = if signed { format!("(fp.neg {end})") } else { format!("({} RNE 0.0)", to_fp(from)) };
    let fits = format!("(and (not (fp.isInfinite {number})) (fp.geq {whole} {least}) (fp.lt {whole} {end}))");
    let fits = query.share(Bv::truth(fits));
    // The solver has no signed conversion to a single bit.
    let room = width.max(2);
    let exact = Bv::new(room, format_args!("((_ fp.to_{}bv {room}) RTZ {number})", if signed { 's' } else { 'u' }));
    let exact = exact.slice(0, width);
    let largest = exact.like(-1).op("lshr", &exact.like(signed.into()));
    let nearest = fits.choose(&exact, &bits.sign().choose(&largest.not(), &largest));
    (fits, Bv::truth(format_args!("(fp.isNaN {number})")).choose(&exact.like(0), &nearest))
}

/// A float rounded in one of SMT-LIB's modes: to a whole number if `ty` is its own type, and else to that type.
pub fn round(query: &mut Query, mode: &str, ty: Type, value: &Value) -> Bv {
    let how = if ty == value.ty { "fp.roundToIntegral".to_owned() } else { to_fp(ty) };
    float_bits(query, ty, &format!("({how} {mode} {})", float(value.ty, &value.bits)))
}

fn float_lane(query: &mut Query, op: &str, ty: Type, from: Type, args: &[Bv]) -> Option<Bv> {
    let x = &args[0];
    let y = &args[args.len().min(2) - 1];
    let [a, b, c] = [x, y, &args[args.len() - 1]].map(|bits| float(from, bits));
    let with_sign = |sign: Bv| Bv::join([x.slice(0, x.width - 1), sign]);
    let unordered = format!("(or (fp.isNaN {a}) (fp.isNaN {b}))");
    let rounded = |mode: &str| format!("(fp.roundToIntegral {mode} {a})");
    let number = match op {
        "fneg" => return Some(with_sign(x.sign().not())),
        "fabs" => return Some(with_sign(Bv::number(1, 0))),
        "copysign" => return Some(with_sign(y.sign())),
        "fptosi" | "fptoui" | "fptosisat" | "fptouisat" => {
            return Some(to_integer(query, ty, from, x, op.starts_with("fptosi")).1);
        }
        // Not of the IR: what does not fit gives the least number.
        "fptosimin" => {
            let (fits, nearest) = to_integer(query, ty, from, x, true);
            return Some(
                fits.choose(&nearest, &nearest.like(1).op("shl", &nearest.like(i64::from(nearest.width) - 1))),
            );
        }
        // Nor is this, where it gives all ones.
        "fptouimax" => {
            let (fits, nearest) = to_integer(query, ty, from, x, false);
            return Some(fits.choose(&nearest, &nearest.like(-1)));
        }
        _ if is_test(op) => {
            let ordered = match &op[2..] {
                "eq" => format!("(fp.eq {a} {b})"),
                "ne" => format!("(or (fp.lt {a} {b}) (fp.gt {a} {b}))"),
                "le" | "ge" => format!("(fp.{}q {a} {b})", &op[2..]),
                "lt" | "gt" => format!("(fp.{} {a} {b})", &op[2..]),
                "rd" => format!("(not {unordered})"),
                _ => "false".to_owned(),
            };
            return Some(Bv::truth(if op.starts_with("fu") { format!("(or {unordered} {ordered})") } else { ordered }));
        }
        "fadd" | "fsub" | "fmul" | "fdiv" => format!("(fp.{} RNE {a} {b})", &op[1..]),
        "sqrt" => format!("(fp.sqrt RNE {a})"),
        "fma" => format!("(fp.fma RNE {a} {b} {c})"),
        "minnum" | "maxnum" | "minimum" | "maximum" => {
            let a_is_less = format!("(or (fp.lt {a} {b}) (and (fp.eq {a} {b}) (fp.isNegative {a})))");
            let (if_less, otherwise) = if op.starts_with("min") { (&a, &b) } else { (&b, &a) };
            let (if_a_is_nan, if_b_is_nan) = if op.ends_with("num") { (&b, &a) } else { (&a, &b) };
            let ordered = format!("(ite {a_is_less} {if_less} {otherwise})");
            format!("(ite (fp.isNaN {a}) {if_a_is_nan} (ite (fp.isNaN {b}) {if_b_is_nan} {ordered}))")
        }
        "floor" => rounded("RTN"),
        "ceil" => rounded("RTP"),
        "roundtozero" => rounded("RTZ"),
        "roundeven" | "rint" => rounded("RNE"),
        "roundaway" => rounded("RNA"),
        "fptrunc" | "fpext" => format!("({} RNE {a})", to_fp(ty)),
        "sitofp" => format!("({} RNE {x})", to_fp(ty)),
        "uitofp" => format!("({} RNE {})", to_fp(ty), x.resize(x.width + 1, false)),
        _ => return None,
    };
    Some(float_bits(query, ty, &number))
}
