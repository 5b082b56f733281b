//! CO-RE placeholders: external variables that stand for a constant which the loader patches.
//!
//! A placeholder's name says what is asked and what the answer is here, and its attachment names the type:
//! `llvm.TYPE:KIND:VALUE$ACCESS`, or `llvm.btf_type_id.SERIAL$KIND`. A load from one becomes `Op::Patched`, which no
//! rewrite looks into.

use crate::ir::hash::Map;
use crate::ir::{Function, MdId, Module, Op, Symbol, SymbolId, SymbolKind};
use crate::{Error, Result};

pub(in super::super) const FIELD_OFFSET: u32 = 0;
pub(super) const FIELD_SIZE: u32 = 1;
pub(super) const FIELD_EXISTS: u32 = 2;
pub(super) const FIELD_SIGNED: u32 = 3;
pub(super) const FIELD_LEFT_SHIFT: u32 = 4;
pub(super) const FIELD_RIGHT_SHIFT: u32 = 5;
pub(super) const LOCAL_TYPE_ID: u32 = 6;
pub(super) const KERNEL_TYPE_ID: u32 = 7;
pub(super) const TYPE_EXISTS: u32 = 8;
pub(super) const TYPE_SIZE: u32 = 9;
pub(super) const ENUMERATOR_EXISTS: u32 = 10;
pub(super) const ENUMERATOR_VALUE: u32 = 11;
pub(super) const TYPE_MATCHES: u32 = 12;

/// What a placeholder asks of the loader.
#[derive(Clone, Copy)]
pub(in super::super) struct Question<'a> {
    pub root: MdId,
    pub kind: u32,
    /// The answer for the program's own types. A type's number is filled in with the BTF.
    pub value: i64,
    pub access: &'a str,
}

impl<'a> Question<'a> {
    pub fn of(symbol: &'a Symbol) -> Option<Question<'a>> {
        let root = symbol.debug_type?;
        let (head, tail) = str::from_utf8(&symbol.name).ok()?.rsplit_once('$')?;
        if head.starts_with("llvm.btf_type_id.") {
            return Some(Question { root, kind: tail.parse().ok()?, value: 0, access: "0" });
        }
        let mut parts = head.rsplit(':');
        let value = parts.next()?.parse::<i128>().ok()? as i64;
        Some(Question {
            root,
            value,
            kind: parts.next()?.parse().ok().filter(|&kind| kind <= TYPE_MATCHES)?,
            access: tail,
        })
    }

    pub fn is_type_id(self) -> bool {
        matches!(self.kind, LOCAL_TYPE_ID | KERNEL_TYPE_ID)
    }

    /// Whether the answer is 0 or 1 on every kernel.
    pub fn is_yes_or_no(self) -> bool {
        matches!(self.kind, FIELD_EXISTS | FIELD_SIGNED | TYPE_EXISTS | ENUMERATOR_EXISTS | TYPE_MATCHES)
    }

    /// Whether the answer may need all 64 bits.
    pub fn is_wide(self) -> bool {
        self.kind == ENUMERATOR_VALUE
    }
}

/// Makes one placeholder for each question.
pub(super) struct Placeholders(Map<(MdId, u32, String), SymbolId>);

impl Placeholders {
    pub fn new(module: &Module) -> Placeholders {
        let questions = module.symbols.iter().filter_map(|(id, symbol)| Some((Question::of(symbol)?, id)));
        Placeholders(
            questions.map(|(question, id)| ((question.root, question.kind, question.access.into()), id)).collect(),
        )
    }

    pub fn ask(&mut self, module: &mut Module, Question { root, kind, value, access }: Question) -> Op {
        Op::Patched(*self.0.entry((root, kind, access.to_owned())).or_insert_with(|| {
            let name = format!("llvm.type{}:{kind}:{value}${access}", root.0);
            let kind = SymbolKind::Variable { size: 8, constant: false, contents: None };
            module.symbols.push(Symbol {
                debug_type: Some(root),
                align_log2: Some(3),
                ..Symbol::new(name.as_bytes(), kind)
            })
        }))
    }
}

/// Turns loads of placeholders into patched constants.
pub(super) fn load(function: &mut Function, module: &Module) -> Result<()> {
    let placeholder = |function: &Function, value| match function[value].op {
        Op::Symbol(symbol) if module.symbols[symbol].debug_type.is_some() => Some(symbol),
        _ => None,
    };
    if !function.insts.keys().any(|value| placeholder(function, value).is_some()) {
        return Ok(());
    }
    for value in function.instructions().collect::<Vec<_>>() {
        let inst = &function[value];
        if let Op::Load(_) = inst.op
            && let Some(symbol) = placeholder(function, inst.args[0])
        {
            if Question::of(&module.symbols[symbol]).is_none() || !inst.ty.is_int() || inst.ty.bits() > 64 {
                let name = module.symbols[symbol].display_name();
                return Err(Error::invalid(format!("`{name}` is no CO-RE relocation")).at(inst.origin));
            }
            function[value].op = Op::Patched(symbol);
            function[value].args.clear();
        }
    }
    match function
        .use_counts()
        .iter()
        .find_map(|(value, &uses)| if uses > 0 { placeholder(function, value) } else { None })
    {
        None => Ok(()),
        Some(symbol) => Err(Error::unsupported(format!(
            "the CO-RE relocation `{}` is chosen at run time; read the field in each branch instead",
            module.symbols[symbol].display_name()
        ))),
    }
}
