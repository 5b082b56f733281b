//! Debug records. Once passes have run, only the variables in the slots of unoptimized code still have one.

use super::body::Body;
use super::constant::spell;
use super::{list, put};
use crate::ir::debug::{Gives, Operand, Record, RecordKind, WHOLE, Word};
use crate::ir::{Function, MdId, Op, SlotId, Type, Value, sort_by_key};

/// Sorted by the instructions that they stand before.
pub(super) fn of(function: &Function) -> Vec<Record> {
    let mut records = function.records.clone();
    for (tracker, instance) in function.tracker.iter().flat_map(|it| it.instances.iter().map(move |each| (it, each))) {
        let variables = instance.input.variables.iter().zip(&instance.locations);
        for (variable, &location) in variables.filter(|_| !instance.input.is_optimized) {
            if let [home] = &variable.homes[..]
                && let (&[name], [Word::Operand(0)]) = (&home.operands[..], &home.expression.words[..])
                && (home.expression.gives, &home.expression.fragment) == (Gives::Address, &WHOLE)
                && let held @ Operand::Slot(slot, size) =
                    &tracker.names.items[(name.0 + instance.first_name) as usize].held
                && function.slots[*slot].size == *size
                && location != MdId::NONE
            {
                records.push(Record {
                    before: function.blocks[Function::ENTRY].insts[0],
                    kind: RecordKind::Declare,
                    variable: variable.node,
                    expression: MdId::NONE,
                    location,
                    operands: smallvec::smallvec![(Type::PTR, held.clone())],
                });
            }
        }
    }
    sort_by_key(&mut records, |record| record.before);
    records
}

/// The slots that records name, whether or not an instruction does.
pub(super) fn slots(function: &Function, records: &[Record]) -> Vec<SlotId> {
    let slot = |(_, operand): &(Type, Operand)| match *operand {
        Operand::Slot(slot, _) => Some(slot),
        Operand::Value(value) if let Op::Slot(slot) = function[function.resolve(value)].op => Some(slot),
        _ => None,
    };
    records.iter().flat_map(|record| &record.operands).filter_map(slot).collect()
}

impl Body<'_, '_> {
    pub fn records_before(&mut self, records: &[Record], value: Value) {
        let later = &records[records.partition_point(|record| record.before < value)..];
        for record in later.iter().take_while(|record| record.before == value) {
            let expression = match record.expression.present() {
                Some(node) => String::from_utf8_lossy(self.printer.module.metadata.text(node)),
                None => "!DIExpression()".into(),
            };
            let operands = list(record.operands.iter().map(|(ty, operand)| self.record_operand(*ty, operand)));
            let operands = match record.operands.len() {
                0 => "!{}".to_owned(),
                _ if expression.contains("DW_OP_LLVM_arg") => format!("!DIArgList({operands})"),
                _ => operands,
            };
            let kind = if record.kind == RecordKind::Declare { "declare" } else { "value" };
            let [variable, location] = [record.variable.0, record.location.0];
            put!(self.printer.text, "    #dbg_{kind}({operands}, !{variable}, {expression}, !{location})\n");
        }
    }

    fn record_operand(&self, ty: Type, operand: &Operand) -> String {
        let text = match operand {
            Operand::Value(value) => self.name(self.function.resolve(*value)),
            Operand::Bits(bits) => spell(ty, &bits.to_le_bytes()),
            Operand::Bytes(bytes) => spell(ty, bytes),
            Operand::Symbol(symbol) => self.printer.symbol(*symbol),
            Operand::Slot(slot, _) => format!("%s{}", slot.0),
            Operand::Unknown => "poison".to_owned(),
        };
        format!("{ty} {text}")
    }
}
