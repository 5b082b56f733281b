//! Metadata: nodes are stored as text, and the few attachments and module flags that matter are picked out.

use smallvec::SmallVec;

use super::body::Body;
use super::globals::global_name;
use super::lexer::{Lexer, Name, shown};
use super::{Global, Reader};
use crate::ir::vocabulary::{self, Effect, Kind, State};
use crate::ir::{
    Access, AccessFlags, Associated, Block, MdId, Op, Promises, Scopes, Setting, StatedRange, Symbol, SymbolId, Value,
};
use crate::{Error, Result};

/// Nodes are kept in an array, so their numbers may not outrun the text by much.
const MAX_SPARSE_NUMBER: usize = 1 << 20;

fn undefined_node(lex: Lexer, at: usize, id: MdId) -> Error {
    lex.invalid_at(at, format!("there is no metadata node `!{}`", id.0))
}

impl<'a> Reader<'a> {
    fn highest_node_number(&self) -> u64 {
        self.text_length.clamp(MAX_SPARSE_NUMBER, 1 << 30) as u64
    }

    /// `!N`, if that comes next.
    pub(super) fn node_number(&mut self) -> Result<Option<MdId>> {
        if self.lex.peek() != b'!' {
            return Ok(None);
        }
        let Some((number, length)) = self.lex.digits(1) else { return Ok(None) };
        if number > self.highest_node_number() {
            return Err(self.too_high_a_number());
        }
        self.lex.advance(length);
        Ok(Some(MdId(number as u32)))
    }

    #[cold]
    fn too_high_a_number(&self) -> Error {
        let message = format!("metadata numbers in a file of this size may go up to {}", self.highest_node_number());
        self.lex.place(self.lex.at, Error::limit(message))
    }

    pub(super) fn metadata_definition(&mut self) -> Result<()> {
        let Some(id) = self.node_number()? else { return self.named_metadata() };
        self.lex.expect(b'=')?;
        let line = self.lex.text[self.lex.at..self.lex.end_of_line(self.lex.at)].trim_ascii_end();
        let text = if matches!(line.last(), Some(b')' | b'}')) && memchr::memchr3(b';', b'=', b'@', line).is_none() {
            self.lex.advance(line.len());
            line
        } else {
            self.lex.skip_group()?
        };
        if !matches!(text.last(), Some(b')' | b'}')) {
            return Err(Error::invalid("expected a metadata node after `=`"));
        }
        if !self.module.metadata.text(id).is_empty() {
            return Err(Error::invalid(format!("`!{}` is defined twice", id.0)));
        }
        self.module.metadata.define(id, text);
        Ok(())
    }

    fn named_metadata(&mut self) -> Result<()> {
        let name = self.lex.name(b'!')?.to_string();
        b"=!{".iter().try_for_each(|&byte| self.lex.expect(byte))?;
        let mut nodes = Vec::new();
        let mut first = true;
        while self.lex.more(&mut first, b'}')? {
            match self.node_number()? {
                Some(id) => nodes.push(id),
                None => drop(self.lex.skip_item()?),
            }
        }
        self.module.metadata.named.push((name, nodes));
        Ok(())
    }

    /// Whether `!kind !node` comes next, and not the definition of some metadata.
    pub(super) fn at_attachment(&self) -> bool {
        let mut ahead = self.lex;
        ahead.peek() == b'!' && ahead.name(b'!').is_ok() && ahead.peek() == b'!'
    }

    /// As `node`, for the first pass, which has not yet seen all the numbers that are taken.
    pub(super) fn early_node(&mut self) -> Result<MdId> {
        if let Some(id) = self.node_number()? {
            return Ok(id);
        }
        let text = self.node_in_place()?;
        let id = self.spare_node.unwrap_or_else(|| {
            let numbers = memchr::memchr_iter(b'!', self.lex.text).filter_map(|at| Lexer { at, ..self.lex }.digits(1));
            let taken = numbers.map(|(number, _)| number).filter(|&number| number <= self.highest_node_number());
            taken.max().map_or(0, |highest| highest as u32 + 1)
        });
        self.spare_node = Some(id + 1);
        self.module.metadata.define(MdId(id), text);
        Ok(MdId(id))
    }

    pub(super) fn symbol_attachment(&mut self, symbol: &mut Symbol) -> Result<()> {
        let at = self.lex.at;
        let kind = self.lex.name(b'!')?;
        let node = self.early_node()?;
        match kind {
            Name::Text(b"dbg") => symbol.debug = symbol.debug.or(Some(node)),
            Name::Text(b"llvm.preserve.access.index") => symbol.debug_type = Some(node),
            Name::Text(b"associated") => symbol.associated = Some(Associated { node, symbol: None }),
            Name::Text(b"exclude") => symbol.excluded = Some(node),
            Name::Text(name) if vocabulary::state(Kind::Attachment, name) == Some(State::Refused) => {
                return Err(self.lex.unsupported_at(at, &format!("`!{kind}`")));
            }
            _ => {}
        }
        Ok(())
    }

    /// Reads a function's `!prof`, if that comes next.
    pub(super) fn profile(&mut self) -> Result<Option<MdId>> {
        let mut ahead = self.lex;
        if !self.at_attachment() || !matches!(ahead.name(b'!')?, Name::Text(b"prof")) {
            return Ok(None);
        }
        self.lex = ahead;
        self.early_node().map(Some)
    }

    /// Whether it says that the function was not entered while the profile was taken.
    pub(super) fn never_ran(&self, profile: MdId) -> bool {
        let node = self.module.metadata.node(profile);
        node.is_some_and(|node| node.item(0).0 == b"!\"function_entry_count\"" && node.item(1).int() == Some(0))
    }

    pub(super) fn module_flags(&mut self) -> Result<()> {
        let crate::ir::Module { metadata, flags: settings, pie, .. } = &mut *self.module;
        let lists = metadata.named.iter().filter(|(name, _)| name == "llvm.module.flags");
        for &id in lists.flat_map(|(_, flags)| flags) {
            let flag =
                metadata.node(id).ok_or_else(|| undefined_node(self.lex, self.lex.text.trim_ascii_end().len(), id))?;
            let key = String::from_utf8_lossy(&flag.item(1).string().unwrap_or_default()).into_owned();
            let value = flag.item(2);
            let last_word = value.0.rsplit(u8::is_ascii_whitespace).next().unwrap_or_default();
            let number = super::literal::big_integer(last_word);
            let text = match &number {
                Some(number) => number.to_string(),
                None => String::from_utf8_lossy(&value.string().unwrap_or_default()).into_owned(),
            };
            match vocabulary::state_with_value(Kind::ModuleFlag, &key, &text) {
                None | Some(State::Ignored(_)) => {}
                Some(State::Applied(Effect::Text(setting))) => settings.set(setting, &text),
                Some(State::Applied(Effect::Number(setting))) if number.is_some() => {
                    settings.set(setting, &text);
                }
                _ if key == "Dwarf Version" => {}
                _ if key == "PIE Level" => *pie = text != "0",
                _ => {
                    let at = memchr::memmem::rfind(self.lex.text, metadata.text(id)).unwrap_or(0);
                    return Err(self.lex.unsupported_at(at, &format!("this value of the module flag `{key}`")));
                }
            }
        }
        Ok(())
    }

    /// Completes what metadata says of symbols, now that all of both are known.
    pub(super) fn describe_symbols(&mut self) {
        let allows_interposition = self.module.flags.is_on(Setting::SemanticInterposition);
        for id in self.module.symbols.keys() {
            let named = self.module.symbols[id].associated.and_then(|associated| self.symbol_in(associated.node));
            let symbol = &mut self.module.symbols[id];
            symbol.interposable = allows_interposition && !symbol.is_near();
            if let Some(associated) = &mut symbol.associated {
                associated.symbol = named;
            }
        }
    }

    /// The symbol of `!{ptr @name}`. An optimizer that deletes it leaves `null` there.
    fn symbol_in(&self, node: MdId) -> Option<SymbolId> {
        let text = self.module.metadata.text(node);
        let name = Lexer::new(&text[memchr::memchr(b'@', text)?..]).name(b'@').ok()?;
        match self.names.globals.get(&global_name(name))? {
            &Global::Symbol(symbol) => Some(symbol),
            Global::Intrinsic(_) => None,
        }
    }

    /// `!kind`. One that is a number means nothing, and is given as empty.
    fn attachment_kind(&mut self) -> Result<&'a [u8]> {
        Ok(if let Name::Text(kind) = self.lex.name(b'!')? { kind } else { b"" })
    }

    /// A node that is named by its number, or written in place.
    #[inline]
    fn node(&mut self) -> Result<MdId> {
        let at = self.lex.at;
        match self.node_number()? {
            Some(id) if self.module.metadata.text(id).is_empty() => Err(undefined_node(self.lex, at, id)),
            Some(id) => Ok(id),
            None => {
                self.may_change_module()?;
                self.node_in_place().map(|text| self.module.metadata.add(text))
            }
        }
    }

    fn node_in_place(&mut self) -> Result<&'a [u8]> {
        let at = self.lex.at;
        match self.lex.skip_group()? {
            text @ [b'!', .., b')' | b'}'] => Ok(text),
            _ => Err(self.lex.invalid_at(at, "expected a metadata node")),
        }
    }
}

/// The IR instructions that one instruction of the input became: those of `block` from `first` on.
#[derive(Clone, Copy)]
pub(super) struct Made {
    pub block: Block,
    pub first: usize,
}

impl Body<'_, '_> {
    /// Reads `, !kind !node` as often as it comes.
    pub(super) fn attachments(&mut self, made: Made) -> Result<()> {
        let mut scopes = Scopes { member_of: None, apart_from: None };
        let mut range = None;
        let mut is_not_null = false;
        let mut is_defined = false;
        while self.reader.lex.eat(b',') {
            let kind = self.reader.attachment_kind()?;
            let node = self.reader.node()?;
            let function = &mut *self.ir.function;
            let block = &mut function.blocks[made.block];
            let last = block.insts[made.first..].last().copied();
            match kind {
                b"dbg" => self.locate(made, node),
                b"DIAssignID" => *self.records.assignments.entry(node).or_default() |= last.is_none(),
                b"tbaa" if !self.split_access => self.change_accesses(made, |access| access.tbaa = node),
                b"alias.scope" => scopes.member_of = Some(node),
                b"noalias" => scopes.apart_from = Some(node),
                b"invariant.load" => self.change_accesses(made, |access| access.flags |= AccessFlags::INVARIANT),
                b"nontemporal" => self.change_accesses(made, |access| access.flags |= AccessFlags::NON_TEMPORAL),
                b"chainsel.pinned" => self.change_accesses(made, |access| access.flags |= AccessFlags::PINNED),
                b"chainsel.may_fault" => self.mark_faulting(made, node)?,
                b"range" => range = Some(node),
                b"nonnull" => is_not_null = true,
                b"noundef" => is_defined = true,
                b"llvm.loop" => block.loop_hints = Some(node),
                b"prof" => self.weigh(made.block, last, node),
                b"unpredictable" => {
                    last.into_iter().for_each(|last| function[last].promises |= Promises::UNPREDICTABLE)
                }
                b"llvm.preserve.access.index" => {
                    for call in block.insts[made.first..].iter().filter_map(|&value| function.insts[value].op.call()) {
                        function.calls[call].details.get_or_insert_default().debug_type = Some(node);
                    }
                }
                _ if vocabulary::state(Kind::Attachment, kind) == Some(State::Refused) => {
                    return Err(Error::unsupported(format!("`!{}` is not supported", shown(kind))));
                }
                _ => {}
            }
        }
        // Without `!noundef`, a value outside the range is only poison, which the IR does not have.
        if is_defined && (is_not_null || range.is_some()) {
            self.state_range(made, range);
        }
        if scopes.member_of.or(scopes.apart_from).is_some() {
            let id = self.buffers.annex.add_scopes(scopes);
            self.change_accesses(made, |access| access.scopes = id);
        }
        Ok(())
    }

    pub(super) fn locate(&mut self, made: Made, location: MdId) {
        let function = &mut *self.ir.function;
        match &function.blocks[made.block].insts[made.first..] {
            [] => self.locate_record(location),
            values => values.iter().for_each(|&value| function.insts[value].origin.debug = location),
        }
    }

    /// Of a load. Several intervals count as the one from the start of the first to the end of the last.
    fn state_range(&mut self, made: Made, node: Option<MdId>) {
        let function = &mut *self.ir.function;
        let &[load] = &function.blocks[made.block].insts[made.first..] else { return };
        let inst = &mut function.insts[load];
        let ty = inst.ty;
        if !matches!(inst.op, Op::Load(_)) || ty.is_vector() || ty.bits() > 64 {
            return;
        }
        let stated = || match node {
            None if ty.is_pointer() => Some(StatedRange::not_null(ty)),
            Some(node) if ty.is_int() => {
                let ends = self.reader.module.metadata.node(node)?;
                let ends: Vec<i128> = ends.items().map(|end| end.int()).collect::<Option<_>>()?;
                let [first, .., end] = ends[..] else { return None };
                let last = (end as u64).wrapping_sub(1);
                Some(StatedRange { ty, first: first as u64 & ty.lane_mask(), last: last & ty.lane_mask() })
            }
            _ => None,
        };
        if let Some(range) = *self.reader.caches.ranges.entry((node, ty)).or_insert_with(stated) {
            inst.promise_range(self.buffers.annex.ranges.add(range));
        }
    }

    fn mark_faulting(&mut self, made: Made, node: MdId) -> Result<()> {
        let code = self.reader.module.metadata.node(node).and_then(|node| u8::try_from(node.item(0).int()?).ok());
        let code = code.ok_or_else(|| Error::invalid("`!chainsel.may_fault` takes a code from 0 to 255"))?;
        let function = &*self.ir.function;
        let mut ops = function.blocks[made.block].insts[made.first..].iter().map(|&value| function[value].op);
        if !ops.any(|op| matches!(op, Op::Load(_) | Op::Store(_))) {
            return Err(Error::unsupported("only a `load` or a `store` can have `!chainsel.may_fault`"));
        }
        self.change_accesses(made, |access| {
            access.flags |= AccessFlags::MAY_FAULT;
            access.fault_code = code;
        });
        Ok(())
    }

    pub(super) fn change_accesses(&mut self, made: Made, change: impl Fn(&mut Access)) {
        let function = &mut *self.ir.function;
        for &value in &function.blocks[made.block].insts[made.first..] {
            if let Op::Load(access) | Op::Store(access) | Op::MaskedLoad(access) | Op::MaskedStore(access) =
                &mut function.insts[value].op
            {
                change(access);
            }
        }
    }

    /// Applies the `branch_weights` of an instruction, if that is what the node holds.
    fn weigh(&mut self, block: Block, last: Option<Value>, node: MdId) {
        /// A select whose weights are further apart than this is as good as certain.
        const CERTAIN: u64 = 100;
        let node = self.reader.module.metadata.node(node).filter(|node| node.item(0).0 == b"!\"branch_weights\"");
        let Some((node, last)) = node.zip(last) else { return };
        let weights: SmallVec<[u32; 8]> = node.items().filter_map(|item| Some(item.int()? as u32)).collect();
        let function = &mut *self.ir.function;
        let edges = &mut function.blocks[block].edges;
        let inst = &mut function.insts[last];
        match (inst.op, &weights[..]) {
            (Op::Select, &[yes, no]) if u64::from(yes) > CERTAIN * u64::from(no) => inst.promises |= Promises::LIKELY,
            (Op::Select, &[yes, no]) if u64::from(no) > CERTAIN * u64::from(yes) => inst.promises |= Promises::UNLIKELY,
            (Op::Branch | Op::IndirectJump, _)
                if self.ir.block == self.source_block && weights.len() == edges.len() =>
            {
                edges.iter_mut().zip(weights).for_each(|(edge, weight)| edge.weight = weight);
            }
            // The default's comes first, then each case's.
            (Op::Switch(cases), _) => {
                edges.iter_mut().for_each(|edge| edge.weight = 0);
                let taken = std::iter::once(0).chain(function.cases[cases].iter().map(|case| case.edge as usize));
                for (edge, weight) in taken.zip(weights) {
                    edges[edge].weight = edges[edge].weight.saturating_add(weight);
                }
            }
            _ => {}
        }
    }
}
