//! Attributes and calling conventions. `ir::vocabulary` says what becomes of each.

use std::borrow::Cow;
use std::sync::Arc;

use super::Reader;
use super::lexer::shown;
use super::protector::Protection;
use super::types::Ty;
use crate::ir::vocabulary::{self, Effect, Kind, State};
use crate::ir::{
    Attributes, CallConv, Extension, MemoryEffects, ModRef, Param, Passing, PointerFacts, Setting, Settings, Type,
};
use crate::{Error, Result};

/// What is said of a function or a call, in place or in a group.
#[derive(Clone, Default)]
pub(super) struct FunctionAttributes {
    pub flags: Attributes,
    pub settings: Settings,
    pub align_log2: Option<u8>,
    pub protection: Protection,
    pub buffer_size: Option<u64>,
    pub cpu: Option<Arc<str>>,
    pub features: Option<Arc<str>>,
    pub statepoint_id: Option<u64>,
    pub patch_bytes: Option<u32>,
    /// What a definition cannot be compiled with. It means nothing to a caller.
    pub refusal: Option<String>,
}

impl FunctionAttributes {
    /// The flags, if nothing else is said that matters to a call.
    pub fn flags_alone(&self) -> Option<Attributes> {
        let has_details = self.statepoint_id.is_some() || self.patch_bytes.is_some();
        (!has_details && self.settings.text(Setting::TrapFunction).is_none()).then_some(self.flags)
    }

    pub fn merge(&mut self, other: &FunctionAttributes) {
        self.flags |= other.flags;
        self.settings.inherit(&other.settings);
        self.align_log2 = self.align_log2.or(other.align_log2);
        self.protection = self.protection.max(other.protection);
        self.buffer_size = self.buffer_size.or(other.buffer_size);
        self.cpu = self.cpu.take().or_else(|| other.cpu.clone());
        self.features = self.features.take().or_else(|| other.features.clone());
        self.statepoint_id = self.statepoint_id.or(other.statepoint_id);
        self.patch_bytes = self.patch_bytes.or(other.patch_bytes);
        self.refusal = self.refusal.take().or_else(|| other.refusal.clone());
    }
}

/// The number of each `#N`, and where it stands.
pub(super) type Groups = smallvec::SmallVec<[(u64, usize); 1]>;

/// What is said of a parameter or a result.
#[derive(Clone, Copy)]
pub(super) struct ParamAttributes {
    /// All but its type.
    pub param: Param,
    pub element_type: Option<Ty>,
    /// Where the value of `"chainsel-offsets"` stands in the text.
    pub offsets: Option<usize>,
    pub stack_align_log2: Option<u8>,
}

impl ParamAttributes {
    pub fn none() -> ParamAttributes {
        ParamAttributes { param: Param::new(Type::VOID), element_type: None, offsets: None, stack_align_log2: None }
    }
}

/// The flags for the inside of `memory(...)`: what goes for all memory, and then the exceptions by kind.
fn memory_flags(text: &[u8]) -> Attributes {
    let mut default = ModRef::empty();
    let mut arguments = None;
    let mut hidden = None;
    let mut further = MemoryEffects::default();
    for item in text.split(|&byte| byte == b',') {
        let mut words = item.rsplit(|&byte| byte == b':').map(<[u8]>::trim_ascii);
        let allowed = match words.next().unwrap_or_default() {
            b"none" => ModRef::empty(),
            b"read" => ModRef::READ,
            b"write" => ModRef::WRITE,
            _ => ModRef::all(),
        };
        match words.next() {
            None => default = allowed,
            Some(b"argmem") => arguments = Some(allowed),
            Some(b"inaccessiblemem") => hidden = Some(allowed),
            Some(kind) if kind.starts_with(b"target_mem") => further.hidden |= allowed,
            // `errno`, which the caller can reach.
            Some(_) => further.other |= allowed,
        }
    }
    let hidden = hidden.unwrap_or(default) | further.hidden;
    MemoryEffects { arguments: arguments.unwrap_or(default), other: default | further.other, hidden }.into()
}

/// The facts for the inside of `captures(...)`. What only the result captures is captured all the same.
fn capture_facts(text: &[u8]) -> PointerFacts {
    let mut facts = PointerFacts::NO_CAPTURE | PointerFacts::ANY_ADDRESS;
    for word in text.split(|byte| b",:".contains(byte)) {
        match word.trim_ascii() {
            b"none" | b"ret" | b"address_is_null" => {}
            b"address" => facts -= PointerFacts::ANY_ADDRESS,
            _ => return PointerFacts::empty(),
        }
    }
    facts
}

impl Reader<'_> {
    /// `attributes #N = { ... }`, after the keyword.
    pub(super) fn attribute_group(&mut self) -> Result<()> {
        self.lex.expect(b'#')?;
        let number = self.lex.number()?;
        self.lex.expect(b'=')?;
        self.lex.expect(b'{')?;
        let mut attributes = FunctionAttributes::default();
        while !self.lex.eat(b'}') {
            if !self.function_attribute(&mut attributes)? {
                return Err(self.lex.expected("a known attribute"));
            }
        }
        self.names.groups.entry(number).or_default().merge(&attributes);
        Ok(())
    }

    pub(super) fn group(&self, (number, at): (u64, usize)) -> Result<&FunctionAttributes> {
        self.names
            .groups
            .get(&number)
            .ok_or_else(|| self.lex.invalid_at(at, format!("there is no attribute group `#{number}`")))
    }

    /// Reads the attributes after a parameter list.
    pub(super) fn function_attributes(&mut self, into: &mut FunctionAttributes, groups: &mut Groups) -> Result<()> {
        loop {
            if self.lex.peek() == b'#'
                && let Some((number, length)) = self.lex.digits(1)
            {
                groups.push((number, self.lex.at));
                self.lex.advance(length);
            } else if self.is_past_attributes() || !self.function_attribute(into)? {
                return Ok(());
            }
        }
    }

    /// Nothing marks the end of a call, so the first word of the next line might be one more attribute.
    fn is_past_attributes(&self) -> bool {
        !matches!(self.lex.peek(), b'a'..=b'z' | b'"')
            || matches!(self.lex.peek_word(), b"br" | b"call" | b"ret" | b"store" | b"tail")
            || self.lex.at_label()
    }

    fn function_attribute(&mut self, into: &mut FunctionAttributes) -> Result<bool> {
        if self.lex.peek() == b'"' {
            return self.string_attribute(into).map(|()| true);
        }
        let start = self.lex;
        let word = self.lex.word();
        match word {
            b"memory" => into.flags |= memory_flags(self.lex.parenthesized()?),
            b"minsize" => into.flags |= Attributes::MIN_SIZE | Attributes::OPT_SIZE,
            b"ssp" => into.protection = into.protection.max(Protection::Buffers),
            b"sspstrong" => into.protection = into.protection.max(Protection::Strong),
            b"sspreq" => into.protection = Protection::Always,
            b"align" | b"alignstack" => {
                self.lex.eat(b'=');
                match self.lex.alignment()? {
                    log2 if word == b"align" => into.align_log2 = Some(log2),
                    ..=4 => into.flags |= Attributes::REALIGN_STACK,
                    _ => into.refusal = Some("`alignstack` above 16".to_owned()),
                }
            }
            _ => {
                match vocabulary::state(Kind::FunctionAttribute, word) {
                    None => {
                        self.lex = start;
                        return Ok(false);
                    }
                    Some(State::Applied(Effect::Flags(flags))) => into.flags |= flags,
                    Some(State::Applied(Effect::Text(setting))) => {
                        into.settings.set(setting, &shown(self.lex.parenthesized()?));
                    }
                    Some(State::Ignored(_)) => {}
                    Some(_) => into.refusal = Some(format!("the attribute `{}`", shown(word))),
                }
                if self.lex.peek() == b'(' {
                    self.lex.parenthesized()?;
                }
            }
        }
        Ok(true)
    }

    pub(super) fn string_attribute(&mut self, into: &mut FunctionAttributes) -> Result<()> {
        let key = self.lex.string()?;
        let at = self.lex.at;
        let value = if self.lex.eat(b'=') { self.lex.string()? } else { String::new() };
        let not_a_number = |_| self.lex.invalid_at(at, format!("`{key}` takes a number"));
        match (vocabulary::state_with_value(Kind::StringAttribute, &key, &value), key.as_str()) {
            (None | Some(State::Ignored(_)), _) => {}
            (Some(State::Applied(Effect::Flags(flags))), _) => into.flags |= flags,
            (Some(State::Applied(Effect::Text(setting))), _) => into.settings.set(setting, &value),
            (Some(State::Applied(Effect::Number(setting))), _) => {
                value.parse::<u64>().map_err(not_a_number)?;
                into.settings.set(setting, &value);
            }
            (_, "target-cpu") => into.cpu = Some(value.into()),
            (_, "target-features") => into.features = Some(value.into()),
            (_, "stack-protector-buffer-size") => into.buffer_size = Some(value.parse().map_err(not_a_number)?),
            (_, "statepoint-id") => into.statepoint_id = Some(value.parse().map_err(not_a_number)?),
            (_, "statepoint-num-patch-bytes") => into.patch_bytes = Some(value.parse().map_err(not_a_number)?),
            _ => into.refusal = Some(format!("the attribute `\"{key}\"`")),
        }
        Ok(())
    }

    #[inline(always)]
    fn may_be_at_attribute(&self) -> bool {
        matches!(self.lex.peek(), b'a'..=b'z' | b'"') && !self.lex.at_common_type()
    }

    pub(super) fn param_attributes(&mut self) -> Result<ParamAttributes> {
        let mut found = ParamAttributes::none();
        // The vocabulary ignores it, and nearly every argument has it.
        if self.lex.eat_phrase("noundef ") && self.lex.peek() == b'(' {
            self.lex.parenthesized()?;
        }
        if self.may_be_at_attribute() {
            self.some_param_attributes(&mut found)?;
        }
        Ok(found)
    }

    #[rustfmt::skip]
    fn some_param_attributes(&mut self, found: &mut ParamAttributes) -> Result<()> {
        let mut by_value = None;
        let mut align_log2 = None;
        while self.may_be_at_attribute() {
            let start = self.lex;
            match self.lex.word() {
                b"align" => align_log2 = Some(self.lex.alignment()?),
                b"alignstack" => found.stack_align_log2 = Some(self.lex.alignment()?),
                b"zeroext" => found.param.extension = Extension::Zero,
                b"signext" => found.param.extension = Extension::Sign,
                b"noalias" => found.param.noalias = true,
                b"captures" => found.param.facts |= capture_facts(self.lex.parenthesized()?),
                b"nocapture" => found.param.facts |= PointerFacts::NO_CAPTURE | PointerFacts::ANY_ADDRESS,
                b"nonnull" => found.param.facts |= PointerFacts::NOT_NULL,
                b"readonly" => found.param.facts |= PointerFacts::NO_WRITE,
                b"writeonly" => found.param.facts |= PointerFacts::NO_READ,
                b"readnone" => found.param.facts |= PointerFacts::NO_READ | PointerFacts::NO_WRITE,
                b"dead_on_unwind" => found.param.facts |= PointerFacts::DEAD_ON_UNWIND,
                // With a number, it speaks of the first bytes only.
                b"dead_on_return" if self.lex.peek() == b'(' => drop(self.lex.parenthesized()?),
                b"dead_on_return" => found.param.facts |= PointerFacts::DEAD_ON_RETURN,
                b"dereferenceable" => found.param.dereferenceable = self.lex.parenthesized_number()?.try_into().unwrap_or(u32::MAX),
                b"nest" => found.param.passing = Passing::Nest,
                b"sret" => {
                    let ty = self.type_argument()?;
                    let size = self.caches.types.layout(ty).map_or(0, |layout| layout.size.try_into().unwrap_or(0));
                    found.param.passing = Passing::StructRet;
                    found.param.dereferenceable = found.param.dereferenceable.max(size);
                }
                b"byval" => by_value = Some(self.type_argument()?),
                b"elementtype" => found.element_type = Some(self.type_argument()?),
                [] if self.lex.peek() == b'"' => {
                    let mut ahead = self.lex;
                    match (ahead.quoted()?, ahead.eat(b'=')) {
                        (b"chainsel-offsets", true) => found.offsets = Some(ahead.at),
                        (b"chainsel-array", true) => found.param.passing = super::signature::stated_array(&ahead.string()?)?,
                        _ => {}
                    }
                    self.string_attribute(&mut FunctionAttributes::default())?;
                }
                word => match vocabulary::state(Kind::ParameterAttribute, word) {
                    None => {
                        self.lex = start;
                        break;
                    }
                    Some(State::Ignored(_)) if word == b"byref" => drop(self.type_argument()?),
                    Some(State::Ignored(_)) => if self.lex.peek() == b'(' { self.lex.parenthesized()?; },
                    Some(_) => return Err(start.unsupported_at(start.at, &format!("the parameter attribute `{}`", shown(word)))),
                },
            }
        }
        found.param.align_log2 = align_log2.unwrap_or(0);
        if let Some(ty) = by_value {
            let layout = self.caches.types.layout(ty)?;
            let size = i32::try_from(layout.size).map_err(|_| Error::limit("a `byval` argument must be smaller than 2 GiB"))?;
            let align_log2 = align_log2.unwrap_or(layout.align.trailing_zeros() as u8);
            found.param.passing = Passing::ByVal { size: size as u32, align_log2 };
            found.param.align_log2 = align_log2;
        }
        Ok(())
    }

    fn type_argument(&mut self) -> Result<Ty> {
        self.lex.expect(b'(')?;
        let ty = self.ty()?;
        self.lex.expect(b')')?;
        Ok(ty)
    }

    pub(super) fn calling_convention(&mut self) -> Result<CallConv> {
        if self.lex.at_common_type() {
            return Ok(CallConv::C);
        }
        let start = self.lex;
        let mut name = Cow::Borrowed(self.lex.word());
        if *name == *b"cc" {
            name.to_mut().extend(self.lex.word());
        }
        match vocabulary::state(Kind::Convention, &name) {
            None => {
                self.lex = start;
                Ok(CallConv::C)
            }
            Some(State::Applied(Effect::Conv(conv))) => Ok(conv),
            Some(_) => Err(start.unsupported_at(start.at, &format!("the calling convention `{}`", shown(&name)))),
        }
    }
}
