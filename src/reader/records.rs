//! Debug records, and the calls of `llvm.dbg.*` that older front ends write for them.
//!
//! Reading one makes no instruction and no value, so that the function is the same with and without them.

use smallvec::SmallVec;

use super::body::Body;
use super::lexer::{Lexer, Name};
use super::types::Ty;
use crate::Result;
use crate::ir::debug::{Expression, Gives, Operand, Record, RecordKind};
use crate::ir::hash::{Map, Set};
use crate::ir::{Block, MdId, Op, Type, Value};

/// The records of one function. A record may name a value that is defined further down, so they wait for its end.
#[derive(Default)]
pub(super) struct Records<'a> {
    pending: Vec<Pending<'a>>,
    /// Whether the last of them is a call, which has its location as an attachment.
    lacks_location: bool,
    /// For each `DIAssignID` that an instruction has, whether that is an `alloca`.
    pub assignments: Map<MdId, bool>,
    /// The nodes other than expressions that are written in place.
    nodes: Map<&'a [u8], MdId>,
}

struct Pending<'a> {
    block: Block,
    position: usize,
    line: u32,
    record: Record,
    /// Where the operand is written.
    operand: Lexer<'a>,
    /// For `#dbg_assign`: its ID, where its address is written, and the expression for that.
    assignment: Option<(MdId, Lexer<'a>, MdId)>,
}

impl<'a> Body<'_, 'a> {
    pub(super) fn debug_record(&mut self) -> Result<()> {
        let start = self.reader.lex;
        match self.reader.lex.name(b'#')? {
            Name::Text(b"dbg_label" | b"dbg_declare_value") => self.reader.lex.skip_group().map(drop),
            Name::Text(b"dbg_value" | b"dbg_assign") => self.debug_operands(false),
            Name::Text(b"dbg_declare") => self.debug_operands(true),
            _ => Err(start.expected("an instruction")),
        }
    }

    /// Reads the operands of a record or a call. Their number tells an assignment from a value, and both from a label.
    pub(super) fn debug_operands(&mut self, is_declaration: bool) -> Result<()> {
        self.reader.lex.expect(b'(')?;
        let mut items = SmallVec::<[Lexer; 7]>::new();
        let mut first = true;
        while self.reader.lex.more(&mut first, b')')? {
            self.reader.lex.eat_word("metadata");
            items.push(self.reader.lex);
            self.reader.lex.skip_item()?;
        }
        let end = self.reader.lex;
        let (operand, variable, expression, assignment, location) = match items[..] {
            [operand, variable, expression] => (operand, variable, expression, None, None),
            [operand, variable, expression, location] => (operand, variable, expression, None, Some(location)),
            [operand, variable, expression, id, address, offset, ref rest @ ..] => {
                let assignment = (self.node_at(id)?, address, self.node_at(offset)?);
                (operand, variable, expression, Some(assignment), rest.first().copied())
            }
            _ => return Ok(()),
        };
        let record = Record {
            before: Value(0),
            kind: if is_declaration { RecordKind::Declare } else { RecordKind::Value },
            variable: self.node_at(variable)?,
            expression: self.node_at(expression)?,
            location: location.map_or(Ok(MdId::NONE), |location| self.node_at(location))?,
            operands: SmallVec::new(),
        };
        self.reader.lex = end;
        let block = self.ir.block;
        let position = self.ir.function.blocks[block].insts.len();
        let line = self.ir.origin.line;
        self.records.pending.push(Pending { block, position, line, record, operand, assignment });
        self.records.lacks_location = location.is_none();
        Ok(())
    }

    /// Gives a `!dbg` attachment to the call of `llvm.dbg.*` on this line, if that is what it belongs to.
    pub(super) fn locate_record(&mut self, location: MdId) {
        let records = &mut self.records;
        if std::mem::take(&mut records.lacks_location)
            && let Some(last) = records.pending.last_mut().filter(|last| last.line == self.ir.origin.line)
        {
            last.record.location = location;
        }
    }

    fn node_at(&mut self, place: Lexer<'a>) -> Result<MdId> {
        self.reader.lex = place;
        if let Some(id) = self.reader.node_number()? {
            return Ok(id);
        }
        let text = self.reader.lex.skip_item()?;
        if !matches!(text, [b'!', .., b')']) || text == b"!DIExpression()" {
            return Ok(MdId::NONE);
        }
        if text.starts_with(b"!DIExpression(") {
            return Ok(self.buffers.annex.add_expression(text));
        }
        self.reader.may_change_module()?;
        Ok(*self.records.nodes.entry(text).or_insert_with(|| self.reader.module.metadata.add(text)))
    }

    /// Gives the function its records. Its blocks must still be as they were read.
    pub(super) fn finish_records(&mut self) -> Result<()> {
        let end = self.reader.lex;
        let assignments = std::mem::take(&mut self.records.assignments);
        let mut in_memory = Set::default();
        for pending in std::mem::take(&mut self.records.pending) {
            let Pending { block, position, mut record, mut operand, assignment, .. } = pending;
            let mut is_known = true;
            // An assignment that is linked to an `alloca` declares the variable, and one that is linked to a store says
            // no more than the store does. Any other stands for a store that an optimizer has deleted.
            if let Some((id, address, offset)) = assignment
                && let Some(&is_slot) = assignments.get(&id)
                && matches!(self.operands_at(address)?[..], [(_, Operand::Value(_))])
            {
                let node = self.buffers.annex.expression(record.expression);
                let expression =
                    Expression::parse(node.or_else(|| self.reader.module.metadata.node(record.expression)), false);
                if is_slot && offset == MdId::NONE && expression.gives == Gives::Operand {
                    in_memory.insert(record.variable);
                    record.kind = RecordKind::Declare;
                    operand = address;
                } else if in_memory.contains(&record.variable) {
                    continue;
                } else {
                    is_known = false;
                }
            }
            record.operands = if is_known { self.operands_at(operand)? } else { SmallVec::new() };
            self.name_slot(&record);
            if let Some(before) = self.ir.function.record_anchor(block, position)
                && record.variable != MdId::NONE
                && record.location != MdId::NONE
            {
                self.ir.function.records.push(Record { before, ..record });
            }
        }
        self.reader.lex = end;
        Ok(())
    }

    /// Lets messages call a slot by the name of the first variable that lives there.
    fn name_slot(&mut self, record: &Record) {
        if let (RecordKind::Declare, &[(_, Operand::Value(address))]) = (record.kind, &record.operands[..])
            && let Op::Slot(slot) = self.op(address)
            && self.buffers.named_slots.insert(slot)
            && let Some(node) = self.reader.module.metadata.node(record.variable)
            && let Some(name) = node.field("name").string()
        {
            self.ir.function.slots[slot].name = Some(String::from_utf8_lossy(&name).into());
        }
    }

    /// One operand, a `!DIArgList`, or none for an empty node.
    fn operands_at(&mut self, place: Lexer<'a>) -> Result<SmallVec<[(Type, Operand); 1]>> {
        const LIST: &[u8] = b"!DIArgList";
        self.reader.lex = place;
        let mut operands = SmallVec::new();
        if place.rest().starts_with(LIST) {
            self.reader.lex.advance(LIST.len());
            self.reader.lex.expect(b'(')?;
            let mut first = true;
            while self.reader.lex.more(&mut first, b')')? {
                operands.push(self.debug_operand()?);
                self.reader.lex.skip_item()?;
            }
        } else if place.peek() != b'!' {
            operands.push(self.debug_operand()?);
        }
        Ok(operands)
    }

    /// May stop short of the operand's end. An aggregate or a constant expression is unknown.
    fn debug_operand(&mut self) -> Result<(Type, Operand)> {
        let written = self.reader.ty()?;
        let ty = match written {
            Ty::Plain(ty) if ty.bits() > 0 => ty,
            _ => return Ok((Type::I8, Operand::Unknown)),
        };
        let operand = match self.reader.lex.peek() {
            b'%' => {
                let name = self.reader.lex.name(b'%')?;
                self.value_named(name, written).map_or(Operand::Unknown, Operand::Value)
            }
            b'@' => self.reader.address_constant(ty)?.map_or(Operand::Unknown, Operand::Symbol),
            _ if ty.is_vector() => Operand::Unknown,
            _ => match self.reader.lex.literal(ty)? {
                Some(bytes) if ty.bits() > 64 => Operand::Bytes(bytes[..].into()),
                Some(bytes) => Operand::Bits(
                    bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)) & ty.lane_mask(),
                ),
                None => Operand::Unknown,
            },
        };
        Ok((ty, operand))
    }
}
