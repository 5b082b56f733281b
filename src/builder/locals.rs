//! The variables of the source, recorded as the metadata and the records that a front end of LLVM would write.

use super::positions::{file_node, unit_with_variables};
use super::source_types::TypeNodes;
use super::{Builder, SourceType, Variable};
use crate::ir::debug::{Operand, Record, RecordKind};
use crate::ir::hash::Map;
use crate::ir::print::Escaped;
use crate::ir::{Block, Function, MdId, Module, SymbolId, SymbolKind, Value};
use crate::{Error, Result};

/// A variable or a parameter of the source, as a debugger is to know it.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Local<'a> {
    name: &'a str,
    ty: &'a SourceType,
    /// From 1, or 0 for a variable.
    number: u32,
}

impl<'a> Local<'a> {
    /// A local variable.
    pub fn new(name: &'a str, ty: &'a SourceType) -> Local<'a> {
        Local { name, ty, number: 0 }
    }

    /// The parameter of the source function with this index.
    pub fn param(index: u8, name: &'a str, ty: &'a SourceType) -> Local<'a> {
        Local { name, ty, number: u32::from(index) + 1 }
    }
}

#[derive(Default)]
pub(super) struct Locals {
    types: TypeNodes,
    /// The `DILocalVariable` of each variable that has a name, and a location in its scope.
    named: Map<Variable, (MdId, MdId)>,
    /// Each with its place, since the instruction that it stands before is yet to come.
    records: Vec<(Block, usize, Record)>,
}

impl Locals {
    pub fn finish(&mut self, function: &mut Function) {
        for (block, position, record) in self.records.drain(..) {
            let before = function.record_anchor(block, position);
            function.records.extend(before.map(|before| Record { before, ..record }));
        }
    }
}

/// Names for a debugger. Each is declared at the current [position](Self::position), in the current
/// [scope](Self::enter_scope), and none changes the code.
impl Builder<'_> {
    /// Says that a local lives at an address, such as a [`slot`](Self::slot). At `-O0` a debugger can always read and
    /// write one that is in a slot.
    #[track_caller]
    pub fn name_memory(&mut self, address: Value, local: Local) {
        self.require("name_memory", self.type_of(address).is_pointer(), "the address is no pointer of this function");
        if let Some(named) = self.declare("name_memory", local) {
            self.record(RecordKind::Declare, named, self.tag.index(address));
        }
    }

    /// Declares a local that has this value and never changes. It shows wherever the value is still at hand.
    #[track_caller]
    pub fn name_value(&mut self, value: Value, local: Local) {
        self.are_values("name_value", &[value]);
        if let Some(named) = self.declare("name_value", local) {
            self.record(RecordKind::Value, named, self.tag.index(value));
        }
    }

    /// Says that a variable stands for a local. That shows wherever what it is [`set`](Self::set) to from now on is
    /// still at hand.
    #[track_caller]
    pub fn name_variable(&mut self, variable: Variable, local: Local) {
        self.variable_type("name_variable", variable);
        if let Some(named) = self.declare("name_variable", local) {
            self.locals.named.insert(self.tag.index(variable), named);
        }
    }

    /// Follows a `set` or a `get`, by indices.
    #[inline]
    pub(super) fn note_variable(&mut self, kind: RecordKind, variable: Variable, value: Value) {
        if let Some(&named) = self.locals.named.get(&variable) {
            self.record(kind, named, value);
        }
    }

    #[track_caller]
    fn declare(&mut self, method: &'static str, local: Local) -> Option<(MdId, MdId)> {
        self.require(method, self.positions.current.is_some(), "there is no position yet");
        let ty = self.locals.types.of(local.ty, &mut self.module.metadata);
        let ty = self.accept(method, ty)?.0;
        let location = self.positions.current?;
        let (scope, place) = self.positions.place(&self.module.metadata)?;
        let metadata = &mut self.module.metadata;
        unit_with_variables(metadata, None);
        let name = Escaped(local.name.as_bytes());
        let text = format!(
            "distinct !DILocalVariable(name: \"{name}\", arg: {}, scope: !{}, {place}, type: !{ty})",
            local.number, scope.0
        );
        Some((metadata.add(text.as_bytes()), location))
    }

    fn record(&mut self, kind: RecordKind, (variable, location): (MdId, MdId), value: Value) {
        let operands = smallvec::smallvec![(self.function[value].ty, Operand::Value(value))];
        let record = Record { before: value, kind, variable, expression: MdId::NONE, location, operands };
        self.locals.records.push((self.block, self.function.blocks[self.block].insts.len(), record));
    }
}

impl Module {
    /// Tells debuggers that data is a global variable of the source, which is declared on this line of a file.
    pub fn name_data(&mut self, data: SymbolId, name: &str, ty: &SourceType, file: &str, line: u32) -> Result<()> {
        let data = self.index(data)?;
        if !matches!(self.symbols[data].kind, SymbolKind::Variable { .. }) {
            return Err(Error::invalid(format!("`{}` is not data", self.symbols[data].display_name())));
        }
        let is_local = self.symbols[data].is_local();
        let metadata = &mut self.metadata;
        let ty = TypeNodes::default().of(ty, metadata)?.0;
        let file = file_node(metadata, file);
        let unit = unit_with_variables(metadata, Some(file)).0;
        let variable = format!(
            "distinct !DIGlobalVariable(name: \"{}\", scope: !{unit}, file: !{file}, line: {line}, type: !{ty}, \
             isLocal: {is_local}, isDefinition: true)",
            Escaped(name.as_bytes()),
        );
        let variable = metadata.add(variable.as_bytes()).0;
        let attached = format!("!DIGlobalVariableExpression(var: !{variable}, expr: !DIExpression())");
        self.symbols[data].debug = Some(metadata.add(attached.as_bytes()));
        Ok(())
    }
}
