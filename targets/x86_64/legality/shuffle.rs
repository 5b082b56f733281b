//! What the vector instructions do with lanes, for the search in `src/shuffle`.
//!
//! In each description `k` is the control, `i` the lane of the result and `n` the number of lanes. Unless it says
//! `whole`, it speaks of 16 bytes, and a wider form does the same in each 16.

use super::super::table::TABLES;
use super::features::AVX;
use super::{Form, form};
use crate::ir::{Op, Type};
use crate::machine::Row;
use crate::shuffle::Pick::{BesideZero, Constant, Lane, Unknown};
use crate::shuffle::{Arithmetic, Control, Mover, Pick, Reads, Use, VectorTable};
use crate::target::Features;

const ZERO: Pick = Constant(0);
/// In place of a size: that of the whole register.
const WHOLE: usize = 0;

/// A `Mover`, for all forms of an instruction.
#[derive(Clone, Copy)]
struct Entry {
    form: Form,
    lane: usize,
    span: usize,
    reach: usize,
    control: Control,
    pick: fn(usize, usize, usize) -> Pick,
    usage: Use,
    cost: u32,
    is_float: Option<bool>,
}

const fn moves(form: Form, lane: usize, pick: fn(usize, usize, usize) -> Pick) -> Entry {
    Entry {
        form,
        lane,
        span: 16,
        reach: 16,
        control: Control::None,
        pick,
        usage: Use::Permute,
        cost: 8,
        is_float: None,
    }
}

impl Entry {
    const fn number(self, base: u8, field: fn(usize) -> (usize, usize)) -> Entry {
        Entry { control: Control::Number { base, field }, ..self }
    }

    const fn control(self, control: Control) -> Entry {
        Entry { control, ..self }
    }

    const fn whole(self) -> Entry {
        Entry { span: WHOLE, ..self }
    }

    /// Lanes go from one half to the other, which takes longer.
    const fn crosses(self) -> Entry {
        Entry { span: WHOLE, reach: WHOLE, cost: self.cost + 1, ..self }
    }

    const fn reach(self, reach: usize) -> Entry {
        Entry { reach, ..self }
    }

    const fn to(self, usage: Use) -> Entry {
        Entry { usage, ..self }
    }

    const fn cost(self, cost: u32) -> Entry {
        Entry { cost, ..self }
    }

    const fn floats(self) -> Entry {
        Entry { is_float: Some(true), ..self }
    }

    const fn integers(self) -> Entry {
        Entry { is_float: Some(false), ..self }
    }
}

const fn unpack_low(form: Form, lane: usize) -> Entry {
    moves(form, lane, |_, i, _| Lane(i % 2, i / 2))
}

const fn unpack_high(form: Form, lane: usize) -> Entry {
    moves(form, lane, |_, i, n| Lane(i % 2, (i + n) / 2))
}

const fn broadcast(form: Form, lane: usize) -> Entry {
    moves(form, lane, |_, _, _| Lane(0, 0)).whole().to(Use::Splat).integers()
}

const fn extend<const FACTOR: usize>(form: Form, lane: usize) -> Entry {
    moves(form, lane, |_, i, _| if i % FACTOR == 0 { Lane(0, i / FACTOR) } else { ZERO }).whole().integers()
}

/// A shift by `k` bits within lanes of `SIZE` bytes.
const fn shift<const SIZE: usize, const IS_LEFT: bool>(form: Form) -> Entry {
    let pick = |k: usize, i, _| if k.is_multiple_of(8) { shifted(i, k / 8, SIZE, IS_LEFT) } else { Unknown };
    moves(form, 1, pick).number(0, |_| (3, SIZE.ilog2() as usize)).reach(SIZE).integers()
}

fn shifted(i: usize, by: usize, size: usize, is_left: bool) -> Pick {
    match is_left {
        true if i % size >= by => Lane(0, i - by),
        false if i % size + by < size => Lane(0, i + by),
        _ => ZERO,
    }
}

const fn pack(form: Form, lane: usize) -> Entry {
    moves(form, lane, |_, i, n| BesideZero([0, 1].map(|odd| (2 * i / n, 2 * i % n + odd)))).to(Use::Pack).integers()
}

const fn insert(form: Form, lane: usize) -> Entry {
    let pick = |k, i, n| if i == k % n { Lane(1, 0) } else { Lane(0, i) };
    moves(form, lane, pick).number(0, |_| (0, 0)).to(Use::Insert).cost(10)
}

/// The search takes `insertps` as four instructions, one for each lane that it may fill.
const fn insertps<const TO: usize>() -> Entry {
    let pick = |k: usize, i: usize, _| match () {
        () if k >> i & 1 != 0 => ZERO,
        () if i == k >> 4 & 3 => Lane(1, k >> 6),
        () => Lane(0, i),
    };
    moves(form::INSERTPS, 4, pick).number((TO as u8) << 4, |i| if i == TO { (6, 2) } else { (i, 1) }).floats()
}

const fn blend_by_signs(form: Form, lane: usize) -> Entry {
    moves(form, lane, |k, i, _| Lane(k >> 7, i)).control(Control::Mask)
}

/// `and` or `or` with a constant, whose bytes are `KEEP` or else take the place of the operand's.
const fn mask<const KEEP: usize>(form: Form) -> Entry {
    let pick = |k: usize, i, _| match k {
        _ if k == KEEP => Lane(0, i),
        0 | 0xff => Constant(k as u8),
        _ => Unknown,
    };
    moves(form, 1, pick).control(Control::Mask).reach(1).cost(7)
}

const SHUFPS: Entry = moves(form::SHUFPS, 4, |k, i, _| Lane(i / 2, k >> (2 * i) & 3)).floats();
const VPERM2F128: Entry = moves(form::VPERM2F128, 16, |k, i, _| {
    let choice = k >> (4 * i);
    if choice & 8 != 0 { ZERO } else { Lane(choice >> 1 & 1, choice & 1) }
})
.crosses();

#[rustfmt::skip]
const MOVERS: &[Entry] = &[
    moves(form::FROM32, 4, |_, i, _| if i == 0 { Lane(0, 0) } else { ZERO }),
    moves(form::FROM64, 8, |_, i, _| if i == 0 { Lane(0, 0) } else { ZERO }),
    moves(form::CLEAR_UPPER, 16, |_, i, _| if i == 0 { Lane(0, 0) } else { ZERO }).whole().cost(6),
    moves(form::VEXTRACTF128, 16, |k, _, _| Lane(0, k & 1)).number(1, |_| (0, 0)).reach(32).cost(9),
    broadcast(form::VPBROADCASTQ, 8), broadcast(form::VPBROADCASTD, 4),
    broadcast(form::VPBROADCASTW, 2), broadcast(form::VPBROADCASTB, 1),

    moves(form::PSHUFD, 4, |k, i, _| Lane(0, k >> (2 * i) & 3)).number(0, |i| (2 * i, 2)).integers(),
    moves(form::VPERMILPS_I, 4, |k, i, _| Lane(0, k >> (2 * i) & 3)).number(0, |i| (2 * i, 2)).floats(),
    moves(form::MOVDDUP, 8, |_, _, _| Lane(0, 0)).floats(),
    unpack_low(form::PUNPCKLQDQ, 8).integers(), unpack_high(form::PUNPCKHQDQ, 8).integers(),
    unpack_low(form::UNPCKLPD, 8).floats(), unpack_high(form::UNPCKHPD, 8).floats(),
    unpack_low(form::PUNPCKLDQ, 4).integers(), unpack_high(form::PUNPCKHDQ, 4).integers(),
    unpack_low(form::UNPCKLPS, 4).floats(), unpack_high(form::UNPCKHPS, 4).floats(),
    unpack_low(form::PUNPCKLWD, 2), unpack_high(form::PUNPCKHWD, 2),
    unpack_low(form::PUNPCKLBW, 1), unpack_high(form::PUNPCKHBW, 1),
    SHUFPS.number(0, |i| (2 * i, 2)),
    moves(form::SHUFPD, 8, |k, i, _| Lane(i % 2, i & 2 | k >> i & 1)).whole().number(0, |i| (i, 1)).floats(),
    moves(form::VPERMILPD_I, 8, |k, i, _| Lane(0, i & 2 | k >> i & 1)).whole().number(0, |i| (i, 1)).floats(),
    moves(form::PSHUFLW, 2, |k, i, _| Lane(0, if i < 4 { k >> (2 * i) & 3 } else { i }))
        .number(0, |i| if i < 4 { (2 * i, 2) } else { (0, 0) }).reach(8),
    moves(form::PSHUFHW, 2, |k, i, _| Lane(0, if i < 4 { i } else { 4 + (k >> (2 * i - 8) & 3) }))
        .number(0, |i| if i < 4 { (0, 0) } else { (2 * i - 8, 2) }).reach(8),
    extend::<2>(form::PMOVZXDQ, 4), extend::<2>(form::PMOVZXWD, 2), extend::<4>(form::PMOVZXWQ, 2),
    extend::<2>(form::PMOVZXBW, 1), extend::<4>(form::PMOVZXBD, 1), extend::<8>(form::PMOVZXBQ, 1),
    shift::<2, true>(form::PSLLW_I), shift::<4, true>(form::PSLLD_I), shift::<8, true>(form::PSLLQ_I),
    shift::<2, false>(form::PSRLW_I), shift::<4, false>(form::PSRLD_I), shift::<8, false>(form::PSRLQ_I),
    moves(form::PSLLDQ_I, 1, |k, i, n| shifted(i, k, n, true)).number(0, |_| (0, 4)).integers(),
    moves(form::PSRLDQ_I, 1, |k, i, n| shifted(i, k, n, false)).number(0, |_| (0, 4)).integers(),
    moves(form::PALIGNR, 1, |k, i, n| if i + k < 2 * n { Lane(1 - (i + k) / n, (i + k) % n) } else { ZERO })
        .number(0, |_| (0, 4)).integers(),
    moves(form::VPERMQ, 8, |k, i, _| Lane(0, k >> (2 * i) & 3)).number(0, |i| (2 * i, 2)).crosses(),
    // The search is shown the choices that take one half from each operand, or that make one zero.
    VPERM2F128.number(0x20, |i| (4 * i, 1)),
    VPERM2F128.number(0x08, |i| (4, i)),
    VPERM2F128.number(0x80, |i| (0, 1 - i)),
    moves(form::PSHUFB, 1, |k, _, _| if k < 0x80 { Lane(0, k & 15) } else { ZERO }).control(Control::Places).integers(),
    moves(form::VPERMILPS, 4, |k, _, _| Lane(0, k & 3)).control(Control::Places).floats(),
    moves(form::VPERMD, 4, |k, _, n| Lane(0, k % n)).control(Control::Places).crosses(),
    mask::<0xff>(form::PAND).integers(), mask::<0xff>(form::ANDPS).floats(), mask::<0>(form::ORPS),
    pack(form::PACKUSDW, 2), pack(form::PACKUSWB, 1),
    insertps::<3>(), insertps::<2>(), insertps::<1>(), insertps::<0>(),
    // A half that mixes two registers is first gathered in the even lanes of a third.
    SHUFPS.number(0x80, |i| if i < 2 { (2 * i, 2) } else { (0, 0) }),
    SHUFPS.number(0x08, |i| if i < 2 { (0, 0) } else { (2 * i, 2) }),

    moves(form::BLENDPS, 4, |k, i, _| Lane(k >> i & 1, i)).whole().number(0, |i| (i, 1)).to(Use::Blend).cost(7),
    moves(form::PBLENDW, 2, |k, i, _| Lane(k >> i & 1, i)).number(0, |i| (i, 1)).to(Use::Blend),
    moves(form::MERGE32, 4, |_, i, _| Lane(usize::from(i == 0), i)).to(Use::Blend).floats(),
    moves(form::ORPS, 1, |k, i, _| BesideZero([(k & 1, i), (!k & 1, i)])).control(Control::Implied).to(Use::Blend).cost(7),
    blend_by_signs(form::PBLENDVB, 1).to(Use::Blend).cost(10),

    insert(form::PINSRB, 1), insert(form::PINSRW, 2), insert(form::PINSRD, 4), insert(form::PINSRQ, 8),
    moves(form::VINSERTF128, 16, |k, i, _| if i == k & 1 { Lane(1, 0) } else { Lane(0, i) })
        .number(1, |_| (0, 0)).crosses().to(Use::Join),

    blend_by_signs(form::BLENDVPS, 4).to(Use::Trace), blend_by_signs(form::BLENDVPD, 8).to(Use::Trace),
    moves(form::VPERMILPD, 8, |k, _, _| Lane(0, k >> 1 & 1)).control(Control::Places).to(Use::Trace),
];

/// Instructions that compute: the size of the result's lanes, and what each of those reads.
#[rustfmt::skip]
const ARITHMETIC: &[(&[Form], usize, Reads)] = {
    use form::*;
    &[
        (&[PAVGB, PSIGNB, PBLENDVB], 1, Reads::Same(1)),
        (&[PAVGW, PSIGNW, PMULHRSW, PMADDUBSW, PMULHW, PMULHUW], 2, Reads::Same(2)),
        (&[PSIGND, PMADDWD, VPSLLVD, VPSRLVD, VPSRAVD, BLENDVPS, MINPS, MAXPS, CMPPS, ROUNDPS, RCPPS, RSQRTPS, CVTPS2DQ,
           CVTTPS2DQ], 4, Reads::Same(4)),
        (&[PSADBW, VPSLLVQ, VPSRLVQ, BLENDVPD, MINPD, MAXPD, CMPPD, ROUNDPD, ADDSUBPS], 8, Reads::Same(8)),
        (&[PMULUDQ, PMULDQ], 8, Reads::Same(4)),
        (&[PSLLW, PSRLW, PSRAW, PSLLW_I, PSRLW_I, PSRAW_I], 2, Reads::Shifted),
        (&[PSLLD, PSRLD, PSRAD, PSLLD_I, PSRLD_I, PSRAD_I], 4, Reads::Shifted),
        (&[PSLLQ, PSRLQ, PSLLQ_I, PSRLQ_I], 8, Reads::Shifted),
        (&[PMOVSXBW], 2, Reads::Extended(1)), (&[PMOVSXBD], 4, Reads::Extended(1)), (&[PMOVSXBQ], 8, Reads::Extended(1)),
        (&[PMOVSXWD], 4, Reads::Extended(2)), (&[PMOVSXWQ], 8, Reads::Extended(2)), (&[PMOVSXDQ], 8, Reads::Extended(4)),
        (&[CVTDQ2PD, CVTPS2PD], 8, Reads::Narrow(4)),
        (&[PACKSSWB, PACKUSWB], 1, Reads::Pair),
        (&[PACKSSDW, PACKUSDW, PHADDSW, PHSUBSW], 2, Reads::Pair),
    ]
};

const HORIZONTAL: &[(Form, Op, Type)] = &[
    (form::PHADDW, Op::Add, Type::I16),
    (form::PHADDD, Op::Add, Type::I32),
    (form::PHSUBW, Op::Sub, Type::I16),
    (form::PHSUBD, Op::Sub, Type::I32),
    (form::HADDPS, Op::FAdd, Type::F32),
    (form::HADDPD, Op::FAdd, Type::F64),
    (form::HSUBPS, Op::FSub, Type::F32),
    (form::HSUBPD, Op::FSub, Type::F64),
];

/// The rows of an instruction that the CPU has, the narrowest first.
fn rows(form: Form, features: Features) -> impl Iterator<Item = (u16, &'static Row)> {
    let numbers = [form[usize::from(features.has(AVX))], form[2]].into_iter().flatten();
    numbers.map(|number| (number, &TABLES.rows[usize::from(number)])).filter(move |(_, row)| features.has(row.needs))
}

pub(in super::super) fn vector_table(features: Features) -> VectorTable {
    let mut table = VectorTable::default();
    for &Entry { form, lane, span, reach, control, pick, usage, cost, is_float } in MOVERS {
        for (number, row) in rows(form, features) {
            let size = usize::from(row.operands[0].bits / 8);
            let [span, reach] = [span, reach].map(|own| if own == WHOLE { size } else { own });
            let arity = row.inputs().count() - usize::from(!matches!(control, Control::None | Control::Implied));
            table.movers.push(Mover {
                number,
                row,
                arity,
                size,
                lane,
                span,
                reach,
                control,
                pick,
                usage,
                cost,
                is_float,
            });
        }
    }
    let plain =
        ARITHMETIC.iter().flat_map(|&(forms, lane, reads)| forms.iter().map(move |&form| (form, lane, reads, None)));
    let horizontal = HORIZONTAL.iter().map(|&(form, op, ty)| (form, ty.bytes() as usize, Reads::Pair, Some((op, ty))));
    for (form, lane, reads, horizontal) in plain.chain(horizontal) {
        let mut narrower = None;
        for (number, row) in rows(form, features) {
            table.arithmetic.push(Arithmetic { number, row, narrower, lane, reads, horizontal });
            narrower = Some(number);
        }
    }
    table
}
