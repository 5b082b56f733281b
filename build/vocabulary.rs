//! The operations and types that tables can name, and how generated Rust spells them.

use crate::syntax::{Position, Result};

/// The variants of `Op` that carry no data, by the number of their operands.
const OPS: [(usize, &str); 3] = [
    (
        1,
        "Ctpop Ctlz Cttz Bswap BitReverse Abs FNeg FAbs Sqrt Floor Ceil RoundToZero RoundEven RoundAway Rint Trunc ZExt \
         SExt FpTrunc FpExt FpToSi FpToUi FpToSiSat FpToUiSat SiToFp UiToFp Bitcast PtrToInt IntToPtr AddrSpaceCast \
         Splat Opaque",
    ),
    (
        2,
        "Add Sub Mul UMulHi SMulHi UDiv SDiv URem SRem And Or Xor Shl LShr AShr RotL RotR SMin SMax UMin UMax UAddSat \
         SAddSat USubSat SSubSat UShlSat SShlSat UAddO SAddO USubO SSubO UMulO SMulO Eq Ne Ult Ule Ugt Uge Slt Sle Sgt \
         Sge FOeq FOne FOlt FOle FOgt FOge FOrd FUeq FUne FUlt FUle FUgt FUge FUno FAdd FSub FMul FDiv FRem CopySign \
         MinNum MaxNum Minimum Maximum PtrAdd ExtractLane",
    ),
    (3, "FShl FShr Select Fma FMulAdd InsertLane"),
];

const COMMUTATIVE: &str = "add mul umulhi smulhi and or xor smin smax umin umax uaddsat saddsat uaddo saddo umulo smulo \
                           eq ne foeq fone ford fueq fune funo fadd fmul";

/// Each pure operation's variant of `Op`, and the number of its operands.
pub fn ops() -> impl Iterator<Item = (&'static str, usize)> {
    OPS.iter().flat_map(|&(arity, names)| names.split_whitespace().map(move |name| (name, arity)))
}

/// The entry of `ops` that a table spells `name`.
pub fn op(name: &str) -> Option<(&'static str, usize)> {
    ops().find(|(variant, _)| variant.to_ascii_lowercase() == name)
}

pub fn is_commutative(name: &str) -> bool {
    COMMUTATIVE.split_whitespace().any(|known| known == name)
}

/// Whether the operation gives an `i1` for two operands of any one type.
pub fn is_test(op: &str) -> bool {
    let tests = "eq ne ult ule ugt uge slt sle sgt sge uaddo saddo usubo ssubo umulo smulo \
                 foeq fone folt fole fogt foge ford fueq fune fult fule fugt fuge funo";
    tests.split_whitespace().any(|test| test == op)
}

pub fn is_conversion(op: &str) -> bool {
    let conversions =
        "trunc zext sext fptrunc fpext fptosi fptoui fptosisat fptouisat sitofp uitofp bitcast ptrtoint inttoptr";
    conversions.split_whitespace().any(|conversion| conversion == op)
}

/// `i32`, `f64`, `bf16`, `ptr`, or a vector such as `v4i32`.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub struct TypeName {
    /// `i`, `f`, `bf` or `ptr`.
    pub kind: &'static str,
    pub lane_bits: u32,
    /// 0 for a scalar.
    pub lanes: u32,
}

impl TypeName {
    pub fn parse(name: &str, position: &Position) -> Result<TypeName> {
        let parse = || {
            let (lanes, lane) = match name.strip_prefix('v') {
                Some(vector) => vector.split_at(vector.find(|c: char| !c.is_ascii_digit())?),
                None => ("0", name),
            };
            let (kind, lane_bits) = match lane {
                "ptr" => ("ptr", 64),
                "bf16" => ("bf", 16),
                "f16" | "f32" | "f64" | "f80" | "f128" => ("f", lane[1..].parse().ok()?),
                _ => ("i", lane.strip_prefix('i')?.parse().ok().filter(|bits| (1..=512).contains(bits))?),
            };
            Some(TypeName { kind, lane_bits, lanes: lanes.parse().ok().filter(|&lanes| lanes <= 512)? })
        };
        parse().map_or_else(|| position.fail(format!("`{name}` is no type")), Ok)
    }

    /// A constant expression of type `Type`.
    pub fn rust(&self) -> String {
        let lane = match self.kind {
            "i" => format!("Type::int({})", self.lane_bits),
            "ptr" => "Type::PTR".to_owned(),
            float => format!("Type::{}{}", float.to_ascii_uppercase(), self.lane_bits),
        };
        if self.lanes == 0 { lane } else { format!("{lane}.by({})", self.lanes) }
    }
}
