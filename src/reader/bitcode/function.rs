//! A function's block: its tables, and the run of its instructions.
//!
//! An instruction's position and debug records follow it in the file. In the text the records come first and the position
//! is part of its line, so each instruction is held back until the next one starts.

use super::constants::{Definition, Locals, Typed, Value};
use super::metadata::{Location, Md};
use super::stream::{Block, Fields, Unread};
use super::text::{Piece, put};
use super::types::{Shape, Ty};
use super::{Decoder, block, damaged};
use crate::Result;
use crate::ir::hash::Map;

const BLOCK_COUNT: u64 = 1;
const SAME_POSITION: u64 = 33;
const POSITION: u64 = 35;
const BUNDLE: u64 = 55;
/// Lists the functions that take the address of a block, for lazy readers.
const LABEL_USERS: u64 = 60;
const DEBUG_RECORDS: std::ops::RangeInclusive<u64> = 61..=66;

/// What an instruction gives.
#[derive(Clone, Copy, Default)]
pub(super) struct Outcome {
    pub ty: Option<Ty>,
    pub ends_block: bool,
}

#[derive(Default)]
struct Body<'r> {
    /// The instruction that is held back, and its value.
    held: String,
    held_value: Option<Value>,
    is_located: bool,
    last_position: Option<u64>,
    /// How many instructions and blocks have been started.
    instructions: u64,
    blocks: u64,
    is_in_block: bool,
    /// The operand bundles of the call that comes next.
    bundles: Vec<Fields<'r>>,
    attachments: Map<u64, Fields<'r>>,
    /// The nodes of positions, which are written after the function.
    nodes: String,
}

impl<'a> Decoder<'a> {
    pub(super) fn function(
        &mut self,
        unread: Unread<'a>,
        ty: Ty,
        out: &mut String,
        header: impl FnOnce(&Self, &mut String) -> Result<()>,
    ) -> Result<()> {
        let outer = (self.values.entries.len(), self.values.numbers.len(), self.metadata.entries.len());
        let function = self.stream.read(unread)?;
        self.read_locals(&function, ty)?;
        self.read_metadata(&function, out)?;
        put!(self, out, "define");
        header(self, out)?;

        let mut body = Body::default();
        let attachments = self.stream.read_inner(&function, block::ATTACHMENTS)?;
        for (_, mut fields) in attachments.records() {
            if fields.0.len() % 2 == 0 {
                self.write_attachments(fields, " ", out)?;
            } else {
                body.attachments.insert(fields.take()?, fields);
            }
        }
        put!(self, out, " {\n");
        for (code, fields) in function.records() {
            self.body_record(code, fields, &mut body, out)?;
        }
        self.release(&mut body, out)?;
        if body.is_in_block || body.blocks != self.values.locals.blocks {
            return Err(damaged("a function does not have the blocks that it announces"));
        }
        put!(self, out, "}\n", &body.nodes);

        self.values.entries.truncate(outer.0);
        self.values.numbers.truncate(outer.1);
        self.values.locals = Locals::default();
        self.metadata.leave_function(outer.2);
        Ok(())
    }

    fn read_locals(&mut self, function: &Block, ty: Ty) -> Result<()> {
        const VALUE_NAME: u64 = 1;
        let Some((BLOCK_COUNT, Fields(&[blocks]))) = function.records().next() else {
            return Err(damaged("a function does not say how many blocks it has"));
        };
        let first = self.values.entries.len() as u64;
        let params = self.function_type(ty)?.1.to_vec();
        self.values.entries.extend(params.iter().map(|&ty| (ty, Definition::Local)));
        self.read_constants(function)?;
        let mut names = Map::default();
        for (code, mut fields) in self.stream.read_inner(function, block::VALUE_NAMES)?.records() {
            if code == VALUE_NAME {
                names.insert(fields.take()?, fields.bytes());
            }
        }
        let params = first..first + params.len() as u64;
        self.values.locals = Locals { blocks, params, first_instruction: self.values.entries.len() as u64, names };
        Ok(())
    }

    fn body_record<'r>(
        &mut self,
        code: u64,
        mut fields: Fields<'r>,
        body: &mut Body<'r>,
        out: &mut String,
    ) -> Result<()> {
        match code {
            BLOCK_COUNT | LABEL_USERS => {}
            BUNDLE => body.bundles.push(fields),
            SAME_POSITION => body.is_located = true,
            POSITION => {
                let [line, column, scope] = fields.several()?;
                let location = Location::new(line, column, scope.wrapping_sub(1), fields);
                body.last_position = Some(self.position(location, &mut body.nodes)?);
                body.is_located = true;
            }
            _ if DEBUG_RECORDS.contains(&code) => self.debug_record(code, fields, out)?,
            _ => {
                self.release(body, out)?;
                if !body.is_in_block {
                    put!(self, out, body.blocks, ":\n");
                    body.blocks += 1;
                }
                let outcome = self.instruction(code, fields, &body.bundles, &mut body.held)?;
                body.bundles.clear();
                body.instructions += 1;
                body.is_in_block = !outcome.ends_block;
                if let Some(ty) = outcome.ty
                    && !matches!(self.shape(ty)?, Shape::Word("void"))
                {
                    body.held_value = Some(Value(self.values.entries.len() as u64));
                    self.values.entries.push((ty, Definition::Local));
                }
            }
        }
        Ok(())
    }

    /// Writes the instruction that was held back.
    fn release(&self, body: &mut Body, out: &mut String) -> Result<()> {
        if body.held.is_empty() {
            return Ok(());
        }
        put!(self, out, "  ");
        if let Some(value) = body.held_value.take() {
            put!(self, out, value, " = ");
        }
        put!(self, out, &body.held);
        body.held.clear();
        if std::mem::take(&mut body.is_located)
            && let Some(node) = body.last_position
        {
            put!(self, out, ", !dbg !", node);
        }
        if let Some(&attachments) = body.attachments.get(&(body.instructions - 1)) {
            self.write_attachments(attachments, ", ", out)?;
        }
        out.push('\n');
        self.check_length(out)
    }

    fn debug_record(&self, code: u64, mut fields: Fields, out: &mut String) -> Result<()> {
        const ASSIGN: u64 = 63;
        const PLAIN_VALUE: u64 = 64;
        const LABEL: u64 = 65;
        let [position, variable] = fields.several()?.map(Md);
        let kind =
            ["value", "declare", "assign", "value", "label", "declare_value"][(code - DEBUG_RECORDS.start()) as usize];
        put!(self, out, "    #dbg_", kind, "(");
        if code == LABEL {
            put!(self, out, variable);
        } else {
            let expression = Md(fields.take()?);
            match code {
                PLAIN_VALUE => put!(self, out, self.typed_operand(&mut fields)?),
                _ => put!(self, out, Md(fields.take()?)),
            }
            put!(self, out, ", ", variable, ", ", expression);
        }
        if code == ASSIGN {
            let [assignment, expression, address] = fields.several()?.map(Md);
            put!(self, out, ", ", assignment, ", ", address, ", ", expression);
        }
        put!(self, out, ", ", position);
        ")\n".put(self, out)
    }

    /// An operand is given by its distance from the value that is being defined, in 32 bits.
    #[inline]
    pub(super) fn operand(&self, fields: &mut Fields) -> Result<Value> {
        Ok(Value((self.values.entries.len() as u32).wrapping_sub(fields.take()? as u32).into()))
    }

    /// An operand whose type follows it if it is not defined yet.
    #[inline]
    pub(super) fn typed_operand(&self, fields: &mut Fields) -> Result<Typed> {
        let value = self.operand(fields)?;
        match self.values.entries.get(value.0 as usize) {
            Some(&(ty, _)) => Ok(Typed(ty, value)),
            None => Ok(Typed(Ty(fields.take()?), value)),
        }
    }
}
