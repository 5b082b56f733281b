//! Calls between functions, from the host, and to the runtime's helpers.

use std::mem::offset_of;

use chainsel::builder::{Builder, Call};
use chainsel::ir::{Signature, Type, Value};
use wasmparser::{FuncType, Operator};

use super::{Region, Translator, ir_type, signature};
use crate::Result;
use crate::helpers::{Helper, OPERANDS};
use crate::layout::{Function, Header, Trap};

/// Defines the [`Trampoline`](crate::layout::Trampoline) for a type.
pub fn trampoline(output: &mut chainsel::Module, name: &str, ty: &FuncType) -> Result<()> {
    let symbol = output.declare_function(name, &Signature::new(&[Type::PTR, Type::PTR], &[]))?;
    let mut b = output.define(symbol)?;
    let function = b.param(0);
    let values = b.param(1);
    let mut args = Vec::new();
    for (index, &ty) in ty.params().iter().enumerate() {
        let address = b.offset(values, 16 * index);
        args.push(b.load(ir_type(ty), address));
    }
    for (index, result) in (args.len()..).zip(call_reference(&mut b, function, ty, &args)) {
        let address = b.offset(values, 16 * index);
        b.store(address, result);
    }
    b.ret(&[]);
    Ok(b.finish()?)
}

/// Calls a `Function`, with its own context.
fn call_reference(b: &mut Builder, function: Value, ty: &FuncType, args: &[Value]) -> Vec<Value> {
    let [code, context] = [offset_of!(Function, code), offset_of!(Function, context)].map(|field| {
        let address = b.offset(function, field);
        b.load_with(Type::PTR, address, Region::Fixed.access())
    });
    b.call_for_all(Call::indirect(code, &signature(ty)), &[&[context], args].concat())
}

impl Translator<'_> {
    pub fn call(&mut self, operator: &Operator) -> bool {
        match *operator {
            Operator::Call { function_index } => self.call_direct(function_index),
            Operator::CallIndirect { type_index, table_index } => self.call_indirect(type_index, table_index),
            Operator::RefFunc { function_index } => {
                let function = self.reference(function_index);
                self.push(function);
            }
            Operator::MemoryGrow { .. } => self.helper(Helper::MemoryGrow, &[], 1),
            Operator::MemoryInit { data_index, .. } => self.helper(Helper::MemoryInit, &[data_index], 3),
            Operator::DataDrop { data_index } => self.helper(Helper::DataDrop, &[data_index], 0),
            Operator::TableGrow { table } => self.helper(Helper::TableGrow, &[table], 2),
            Operator::TableFill { table } => self.helper(Helper::TableFill, &[table], 3),
            Operator::TableCopy { dst_table, src_table } => self.helper(Helper::TableCopy, &[dst_table, src_table], 3),
            Operator::TableInit { elem_index, table } => self.helper(Helper::TableInit, &[elem_index, table], 3),
            Operator::ElemDrop { elem_index } => self.helper(Helper::ElemDrop, &[elem_index], 0),
            _ => return false,
        }
        true
    }

    fn reference(&mut self, function: u32) -> Value {
        let functions = self.header(offset_of!(Header, functions));
        self.load_field(Type::PTR, functions, 8 * i64::from(function), Region::Fixed)
    }

    fn call_direct(&mut self, function: u32) {
        let module = self.shared.module;
        let ty = module.function_type(function);
        let args = self.pop_many(ty.params().len());
        let results = match (function as usize).checked_sub(module.imported_functions) {
            Some(own) => {
                self.b.call_for_all(Call::direct(self.shared.symbols[own]), &[&[self.context], &args[..]].concat())
            }
            None => {
                let function = self.reference(function);
                call_reference(&mut self.b, function, ty, &args)
            }
        };
        self.stack.extend(results);
    }

    fn call_indirect(&mut self, type_index: u32, table: u32) {
        let element = self.pop_element(table, Trap::UndefinedElement);
        let function = self.b.load_with(Type::PTR, element, Region::TableElements.access());
        // Reading through a null reference faults, which saves a test.
        let address = self.b.offset(function, offset_of!(Function, ty));
        let found =
            self.b.load_with(Type::I32, address, Region::Fixed.access().may_fault(Trap::UninitializedElement as u8));
        let differs = self.b.ne(found, self.shared.type_numbers[type_index as usize]);
        self.trap_if(differs, Trap::TypeMismatch);

        let ty = &self.shared.module.types[type_index as usize];
        let args = self.pop_many(ty.params().len());
        let results = call_reference(&mut self.b, function, ty, &args);
        self.stack.extend(results);
    }

    fn helper(&mut self, helper: Helper, immediates: &[u32], popped: usize) {
        let slot = *self.helper_operands.get_or_insert_with(|| self.b.slot(8 * OPERANDS as u64, 8));
        let mut operands: Vec<Value> = immediates.iter().map(|&number| self.b.int(Type::I32, number)).collect();
        operands.extend(self.pop_many(popped));
        operands.resize(OPERANDS, self.b.int(Type::I32, 0));
        for (index, operand) in operands.into_iter().enumerate() {
            let word = if self.b.type_of(operand) == Type::PTR { operand } else { self.b.zext(Type::I64, operand) };
            let address = self.b.offset(slot, 8 * index);
            self.b.store(address, word);
        }
        let instance = self.header(offset_of!(Header, instance));
        let which = self.b.int(Type::I32, helper as u32);
        let result = self.b.call(self.shared.helper, &[instance, which, slot]);
        if matches!(helper, Helper::MemoryGrow | Helper::TableGrow) {
            self.push(result);
        }
    }
}
