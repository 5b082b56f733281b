//! From what is written to iced's mnemonic and the operands that its forms have, in Intel's order.
//!
//! iced knows one name for each instruction. This file holds all that assemblers add to those: size suffixes, other
//! names, operands that may be left out or spelled out, and conditions that stand for an immediate.

use std::sync::LazyLock;

use iced_x86::{Code, Mnemonic, Register};

use super::Syntax;
use super::operand::{Operand, register_size};
use crate::asm::Value;
use crate::ir::hash::Map;

/// One way to understand a mnemonic.
#[derive(Clone, Copy)]
pub(super) struct Sense {
    pub forms: &'static [Code],
    /// The operand size in bytes that a suffix states.
    pub size: Option<usize>,
    /// An immediate that the name stands for, after the written operands.
    pub immediate: Option<u8>,
    /// `movabs`: the immediate or the address has 64 bits.
    pub wide: bool,
    /// A branch to another segment.
    pub far: bool,
}

#[rustfmt::skip]
const OTHER_NAMES: &[(&str, &str)] = &[
    ("cbtw", "cbw"), ("cwtl", "cwde"), ("cltq", "cdqe"), ("cwtd", "cwd"), ("cltd", "cdq"), ("cqto", "cqo"),
    ("sal", "shl"), ("movabs", "mov"), ("lcall", "call"), ("ljmp", "jmp"), ("lret", "retf"), ("fwait", "wait"),
    ("ud2a", "ud2"), ("ud2b", "ud1"), ("xlat", "xlatb"), ("loopz", "loope"), ("loopnz", "loopne"),
    ("pushf", "pushfq"), ("popf", "popfq"), ("pushfw", "pushf"), ("popfw", "popf"), ("iretw", "iret"),
    ("iret", "iretd"), ("sysretl", "sysret"), ("fcompi", "fcomip"), ("fucompi", "fucomip"),
    ("fxsaveq", "fxsave64"), ("fxrstorq", "fxrstor64"), ("xsaveq", "xsave64"), ("xrstorq", "xrstor64"),
    ("movsl", "movsd"), ("cmpsl", "cmpsd"), ("stosl", "stosd"), ("lodsl", "lodsd"), ("scasl", "scasd"),
    ("insl", "insd"), ("outsl", "outsd"), ("movslq", "movsxd"),
    ("pcmpestriq", "pcmpestri64"), ("pcmpestrmq", "pcmpestrm64"), ("vpcmpestriq", "vpcmpestri64"), ("vpcmpestrmq", "vpcmpestrm64"),
];

#[rustfmt::skip]
const OTHER_CONDITIONS: &[(&str, &str)] = &[
    ("z", "e"), ("nz", "ne"), ("c", "b"), ("nae", "b"), ("nc", "ae"), ("nb", "ae"), ("na", "be"), ("nbe", "a"),
    ("nge", "l"), ("nl", "ge"), ("ng", "le"), ("nle", "g"), ("pe", "p"), ("po", "np"),
];

/// The conditions of `cmpps` and its kin, by their immediates.
#[rustfmt::skip]
const PREDICATES: [&str; 32] = [
    "eq", "lt", "le", "unord", "neq", "nlt", "nle", "ord", "eq_uq", "nge", "ngt", "false", "neq_oq", "ge", "gt", "true",
    "eq_os", "lt_oq", "le_oq", "unord_s", "neq_us", "nlt_uq", "nle_uq", "ord_s", "eq_us", "nge_uq", "ngt_uq", "false_os",
    "neq_os", "ge_oq", "gt_oq", "true_us",
];

/// Those of `vpcmpd` and its kin.
const INTEGER_PREDICATES: [&str; 8] = ["eq", "lt", "le", "false", "neq", "nlt", "nle", "true"];

const STRING_OPERATIONS: [&str; 7] = ["movs", "cmps", "stos", "lods", "scas", "ins", "outs"];

pub(super) fn prefix(name: &str) -> Option<u8> {
    Some(match name {
        "lock" => 0xf0,
        "rep" | "repe" | "repz" | "xrelease" => 0xf3,
        "repne" | "repnz" | "xacquire" | "bnd" => 0xf2,
        "data16" => 0x66,
        "addr32" => 0x67,
        "rex" => 0x40,
        "rex64" | "rex.w" => 0x48,
        "cs" => 0x2e,
        "ds" | "notrack" => 0x3e,
        "es" => 0x26,
        "ss" => 0x36,
        "fs" => 0x64,
        "gs" => 0x65,
        _ => return None,
    })
}

/// The usual name of a condition.
pub(super) fn condition(name: &str) -> &str {
    OTHER_CONDITIONS.iter().find(|(other, _)| *other == name).map_or(name, |(_, usual)| usual)
}

fn forms(name: &str) -> Option<&'static [Code]> {
    static FORMS: LazyLock<Map<String, Vec<Code>>> = LazyLock::new(|| {
        let mut by_mnemonic: Map<Mnemonic, Vec<Code>> = Map::default();
        for code in Code::values() {
            let form = code.op_code();
            if form.is_instruction() && form.mode64() && form.decoder_option() == 0 && !form.is_reserved_nop() {
                by_mnemonic.entry(code.mnemonic()).or_default().push(code);
            }
        }
        by_mnemonic.into_iter().map(|(mnemonic, codes)| (format!("{mnemonic:?}").to_ascii_lowercase(), codes)).collect()
    });
    FORMS.get(name).map(Vec::as_slice)
}

fn unsuffixed(name: &str) -> Option<Sense> {
    let usual = OTHER_NAMES.iter().find(|(other, _)| *other == name).map_or(name, |(_, usual)| usual);
    let conditional = || {
        ["j", "set", "cmov"].iter().find_map(|stem| forms(&format!("{stem}{}", condition(name.strip_prefix(stem)?))))
    };
    let forms = forms(usual).or_else(conditional)?;
    Some(Sense { forms, size: None, immediate: None, wide: name == "movabs", far: matches!(name, "lcall" | "ljmp") })
}

/// `cmpltps`, `vpcmpltud` and `pclmulhqlqdq`.
fn with_immediate(name: &str) -> Option<Sense> {
    let (vex, rest) = name.split_at(usize::from(name.starts_with('v')));
    let (stem, immediate) = if let Some(halves) = rest.strip_prefix("pclmul") {
        let at = ["lqlqdq", "hqlqdq", "lqhqdq", "hqhqdq"].iter().position(|&known| known == halves)?;
        ("pclmulqdq".to_owned(), [0x00, 0x01, 0x10, 0x11][at])
    } else if let Some(rest) = rest.strip_prefix("pcmp") {
        let (at, lanes) =
            (0..).zip(INTEGER_PREDICATES).find_map(|(at, known)| Some((at, rest.strip_prefix(known)?)))?;
        (format!("pcmp{lanes}"), at)
    } else {
        let (predicate, shape) = rest.strip_prefix("cmp")?.split_at_checked(rest.len().checked_sub(5)?)?;
        let at = PREDICATES.iter().position(|&known| known == predicate).filter(|&at| at < 8 || !vex.is_empty())?;
        (format!("cmp{shape}"), at as u8)
    };
    Some(Sense { immediate: Some(immediate), ..unsuffixed(&format!("{vex}{stem}"))? })
}

/// What a name may mean, the likeliest first.
pub(super) fn senses(name: &str, syntax: Syntax, operands: &[Operand]) -> Vec<Sense> {
    let mut senses: Vec<Sense> = unsuffixed(name).or_else(|| with_immediate(name)).into_iter().collect();
    let mut add =
        |stem: &str, size: Option<usize>| senses.extend(unsuffixed(stem).map(|sense| Sense { size, ..sense }));
    match name {
        "movd" => add("movq", None),
        "vmovd" => add("vmovq", None),
        "movsx" | "movsxl" => add("movsxd", None),
        _ if STRING_OPERATIONS.contains(&name) => {
            let size = operands.iter().find_map(|operand| match operand {
                Operand::Register(register) => (*register != Register::DX).then(|| register_size(*register)),
                Operand::Memory(memory) => memory.size,
                Operand::Immediate(_) => None,
            });
            let letter = [(1, 'b'), (2, 'w'), (4, 'd'), (8, 'q')].into_iter().find(|&(known, _)| Some(known) == size);
            letter.into_iter().for_each(|(_, letter)| add(&format!("{name}{letter}"), None));
        }
        _ => {}
    }
    if syntax == Syntax::Intel {
        return senses;
    }
    let suffixes: &[(&str, usize)] = match name.as_bytes() {
        [b'f', b'i', ..] => &[("s", 2), ("l", 4), ("ll", 8), ("q", 8)],
        [b'f', ..] => &[("s", 4), ("l", 8), ("t", 10), ("w", 2)],
        [b'v', b'c' | b'f', .., b'x' | b'y' | b'z'] => &[("x", 16), ("y", 32), ("z", 64)],
        _ => &[("b", 1), ("w", 2), ("l", 4), ("q", 8)],
    };
    for &(suffix, size) in suffixes {
        name.strip_suffix(suffix).into_iter().for_each(|stem| add(stem, Some(size)));
    }
    if let [b'm', b'o', b'v', kind @ (b's' | b'z'), source @ (b'b' | b'w'), rest @ ..] = name.as_bytes()
        && matches!(rest, [] | [b'w' | b'l' | b'q'])
    {
        add(if *kind == b's' { "movsx" } else { "movzx" }, Some(if *source == b'b' { 1 } else { 2 }));
    }
    senses
}

/// The lists of operands that the written ones may stand for, the likeliest first.
pub(super) fn operand_lists(mnemonic: Mnemonic, written: &[Operand]) -> Vec<Vec<Operand>> {
    use Mnemonic::*;
    let register = Operand::Register;
    let top = register(Register::ST0);
    let next = register(Register::ST1);
    let is_port = |operand: &Operand| matches!(operand, Operand::Memory(memory) if memory.base == Register::DX);
    let mut lists = vec![written.to_vec()];
    match (mnemonic, written) {
        (Shl | Shr | Sar | Rol | Ror | Rcl | Rcr, [value]) => {
            lists.push(vec![value.clone(), Operand::Immediate(Value::number(1))])
        }
        (Shld | Shrd, [high, low]) => lists.push(vec![high.clone(), low.clone(), register(Register::CL)]),
        (Imul, [value, factor @ Operand::Immediate(_)]) => {
            lists.push(vec![value.clone(), value.clone(), factor.clone()])
        }
        (Xchg | Test, [first, second]) => lists.push(vec![second.clone(), first.clone()]),
        (Blendvps | Blendvpd | Pblendvb | Sha256rnds2, [rest @ .., Operand::Register(Register::XMM0)]) => {
            lists.push(rest.to_vec())
        }
        (Monitor | Mwait | Monitorx | Mwaitx | Clzero, _) => lists.push(Vec::new()),
        (Fnstsw | Fstsw, []) => lists.push(vec![register(Register::AX)]),
        (In | Out | Insb | Insw | Insd | Outsb | Outsw | Outsd, _) => {
            lists.push(
                written
                    .iter()
                    .map(|operand| if is_port(operand) { register(Register::DX) } else { operand.clone() })
                    .collect(),
            );
        }
        (Faddp | Fsubp | Fsubrp | Fmulp | Fdivp | Fdivrp, []) => lists.push(vec![next, top]),
        (Fxch | Fcom | Fcomp | Fucom | Fucomp | Fcomi | Fcomip | Fucomi | Fucomip, []) => lists.push(vec![top, next]),
        (_, [other @ Operand::Register(name)]) if name.is_st() => {
            lists.extend([vec![top.clone(), other.clone()], vec![other.clone(), top]])
        }
        _ => {}
    }
    lists
}

/// AT&T syntax exchanges the names of these x87 forms, whose result goes to a register other than the top.
pub(super) fn att_x87_form(code: Code) -> Code {
    let pairs = [
        (Code::Fsub_sti_st0, Code::Fsubr_sti_st0),
        (Code::Fsubp_sti_st0, Code::Fsubrp_sti_st0),
        (Code::Fdiv_sti_st0, Code::Fdivr_sti_st0),
        (Code::Fdivp_sti_st0, Code::Fdivrp_sti_st0),
    ];
    let mut both_ways = pairs.into_iter().flat_map(|(plain, reversed)| [(plain, reversed), (reversed, plain)]);
    both_ways.find(|&(from, _)| from == code).map_or(code, |(_, to)| to)
}
