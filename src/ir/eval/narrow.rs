//! Integer operations of at most 64 bits, in machine arithmetic.

use crate::ir::{Op, Type};

/// `ty` is the type of `a`. The caller cuts the result to its width.
pub(super) fn apply(op: Op, ty: Type, a: u64, b: u64, c: u64) -> Option<u64> {
    let width = ty.lane_bits().max(1);
    let ones = ty.lane_mask();
    let sa = i128::from(ty.signed(a));
    let sb = i128::from(ty.signed(b));
    let ua = u128::from(a);
    let ub = u128::from(b);
    let largest = i128::from(ones >> 1);
    let count = |count: u64| (count % u64::from(width)) as u32;
    let clamp_signed = |exact: i128| exact.clamp(!largest, largest) as u64;
    let clamp_unsigned = |exact: u128| exact.min(ones.into()) as u64;
    let overflows_signed = |exact: i128| u64::from(exact < !largest || exact > largest);
    Some(match op {
        Op::Add | Op::PtrAdd => a.wrapping_add(b),
        Op::Sub => a.wrapping_sub(b),
        Op::Mul => a.wrapping_mul(b),
        Op::UMulHi => ((ua * ub) >> width) as u64,
        Op::SMulHi => ((sa * sb) >> width) as u64,
        Op::UDiv => a.checked_div(b).unwrap_or(0),
        Op::SDiv => sa.checked_div(sb).unwrap_or(0) as u64,
        Op::URem => a.checked_rem(b).unwrap_or(a),
        Op::SRem => sa.checked_rem(sb).unwrap_or(sa) as u64,
        Op::And => a & b,
        Op::Or => a | b,
        Op::Xor => a ^ b,
        Op::Shl => a << count(b),
        Op::LShr => a >> count(b),
        Op::AShr => (sa >> count(b)) as u64,
        Op::RotL => ((ua << width | ua) >> (width - count(b))) as u64,
        Op::RotR => ((ua << width | ua) >> count(b)) as u64,
        Op::FShl => ((ua << width | ub) >> (width - count(c))) as u64,
        Op::FShr => ((ua << width | ub) >> count(c)) as u64,
        Op::Ctpop => a.count_ones().into(),
        Op::Ctlz => (a.leading_zeros() - (64 - width)).into(),
        Op::Cttz => a.trailing_zeros().min(width).into(),
        Op::Bswap => a.swap_bytes() >> (64 - width),
        Op::BitReverse => a.reverse_bits() >> (64 - width),
        Op::Abs => sa.unsigned_abs() as u64,
        Op::SMin => sa.min(sb) as u64,
        Op::SMax => sa.max(sb) as u64,
        Op::UMin => a.min(b),
        Op::UMax => a.max(b),
        Op::UAddSat => clamp_unsigned(ua + ub),
        Op::SAddSat => clamp_signed(sa + sb),
        Op::USubSat => a.saturating_sub(b),
        Op::SSubSat => clamp_signed(sa - sb),
        Op::UShlSat => clamp_unsigned(ua << count(b)),
        Op::SShlSat => clamp_signed(sa << count(b)),
        Op::UAddO => (ua + ub > ones.into()).into(),
        Op::SAddO => overflows_signed(sa + sb),
        Op::SSubO => overflows_signed(sa - sb),
        Op::UMulO => (ua * ub > ones.into()).into(),
        Op::SMulO => overflows_signed(sa * sb),
        Op::Eq => (a == b).into(),
        Op::Ne => (a != b).into(),
        Op::Ult | Op::USubO => (a < b).into(),
        Op::Ule => (a <= b).into(),
        Op::Ugt => (a > b).into(),
        Op::Uge => (a >= b).into(),
        Op::Slt => (sa < sb).into(),
        Op::Sle => (sa <= sb).into(),
        Op::Sgt => (sa > sb).into(),
        Op::Sge => (sa >= sb).into(),
        Op::Trunc | Op::ZExt | Op::PtrToInt | Op::IntToPtr | Op::AddrSpaceCast => a,
        Op::SExt => sa as u64,
        _ => return None,
    })
}
