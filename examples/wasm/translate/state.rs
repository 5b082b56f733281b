//! Locals, globals, tables and linear memory.

use std::mem::offset_of;

use chainsel::ir::{Type, Value};
use wasmparser::{MemArg, Operator};

use super::{Region, Translator, V128, ir_type};
use crate::layout::{self, Header, PAGE_BYTES, Trap};
use crate::memory::Memory;
use crate::table::Table;

impl Translator<'_> {
    pub fn state(&mut self, operator: &Operator) -> bool {
        use Operator::*;
        let result = match *operator {
            LocalGet { local_index } => self.b.get(self.locals[local_index as usize]),
            LocalTee { local_index } => self.set_local(local_index),
            GlobalGet { global_index } => {
                let ty = self.shared.module.globals[global_index as usize].0;
                let address = self.global(global_index);
                self.b.load_with(ir_type(ty.content_type), address, Region::Globals.access())
            }
            TableGet { table } => {
                let element = self.pop_element(table, Trap::TableOutOfBounds);
                self.b.load_with(Type::PTR, element, Region::TableElements.access())
            }
            TableSize { table } => {
                let table = self.table(table);
                self.load_field(Type::I32, table, offset_of!(Table, size), Region::Sizes)
            }
            MemorySize { .. } => {
                let bytes = self.memory_bytes();
                let pages = self.b.udiv(bytes, PAGE_BYTES);
                self.b.trunc(Type::I32, pages)
            }
            I32Load { memarg } => self.load(Type::I32, memarg),
            I64Load { memarg } => self.load(Type::I64, memarg),
            F32Load { memarg } => self.load(Type::F32, memarg),
            F64Load { memarg } => self.load(Type::F64, memarg),
            V128Load { memarg } => self.load(V128, memarg),
            I32Load8S { memarg } => self.load_signed(Type::I8, Type::I32, memarg),
            I32Load16S { memarg } => self.load_signed(Type::I16, Type::I32, memarg),
            I64Load8S { memarg } => self.load_signed(Type::I8, Type::I64, memarg),
            I64Load16S { memarg } => self.load_signed(Type::I16, Type::I64, memarg),
            I64Load32S { memarg } => self.load_signed(Type::I32, Type::I64, memarg),
            I32Load8U { memarg } => self.load_unsigned(Type::I8, Type::I32, memarg),
            I32Load16U { memarg } => self.load_unsigned(Type::I16, Type::I32, memarg),
            I64Load8U { memarg } => self.load_unsigned(Type::I8, Type::I64, memarg),
            I64Load16U { memarg } => self.load_unsigned(Type::I16, Type::I64, memarg),
            I64Load32U { memarg } => self.load_unsigned(Type::I32, Type::I64, memarg),
            _ => return self.change_state(operator),
        };
        self.push(result);
        true
    }

    /// The instructions that have no result.
    fn change_state(&mut self, operator: &Operator) -> bool {
        use Operator::*;
        match *operator {
            Drop => _ = self.pop(),
            LocalSet { local_index } => _ = self.set_local(local_index),
            GlobalSet { global_index } => {
                let value = self.pop();
                let address = self.global(global_index);
                self.b.store_with(address, value, Region::Globals.access());
            }
            TableSet { table } => {
                let value = self.pop();
                let element = self.pop_element(table, Trap::TableOutOfBounds);
                self.b.store_with(element, value, Region::TableElements.access());
            }
            I32Store { memarg }
            | I64Store { memarg }
            | F32Store { memarg }
            | F64Store { memarg }
            | V128Store { memarg } => {
                let value = self.pop();
                self.store(value, memarg);
            }
            I32Store8 { memarg } | I64Store8 { memarg } => self.store_part(Type::I8, memarg),
            I32Store16 { memarg } | I64Store16 { memarg } => self.store_part(Type::I16, memarg),
            I64Store32 { memarg } => self.store_part(Type::I32, memarg),
            MemoryCopy { .. } => {
                let length = self.pop_unsigned();
                let from = self.pop_range(length);
                let to = self.pop_range(length);
                self.b.memmove(to, from, length, 1);
            }
            MemoryFill { .. } => {
                let length = self.pop_unsigned();
                let value = self.pop();
                let byte = self.b.trunc(Type::I8, value);
                let to = self.pop_range(length);
                self.b.memset(to, byte, length, 1);
            }
            _ => return false,
        }
        true
    }

    fn set_local(&mut self, index: u32) -> Value {
        let value = self.pop();
        self.b.set(self.locals[index as usize], value);
        value
    }

    fn global(&mut self, index: u32) -> Value {
        match self.shared.module.globals[index as usize].1 {
            Some(_) => self.b.offset(self.context, layout::global(index)),
            None => self.load_field(Type::PTR, self.context, layout::global(index), Region::Fixed),
        }
    }

    fn table(&mut self, index: u32) -> Value {
        self.load_field(Type::PTR, self.context, layout::table(self.shared.module, index), Region::Fixed)
    }

    /// The address of the element whose index is on the stack.
    pub fn pop_element(&mut self, table: u32, trap: Trap) -> Value {
        let index = self.pop();
        let table = self.table(table);
        let size = self.load_field(Type::I32, table, offset_of!(Table, size), Region::Sizes);
        let is_outside = self.b.uge(index, size);
        self.trap_if(is_outside, trap);
        let start = self.load_field(Type::PTR, table, offset_of!(Table, start), Region::Sizes);
        let index = self.b.zext(Type::I64, index);
        let offset = self.b.mul(index, 8);
        self.b.offset(start, offset)
    }

    fn memory_base(&mut self) -> Value {
        if self.shared.module.own_memory.is_some() {
            return self.context;
        }
        let memory = self.header(offset_of!(Header, memory));
        self.load_field(Type::PTR, memory, offset_of!(Memory, base), Region::Fixed)
    }

    fn memory_bytes(&mut self) -> Value {
        let memory = self.header(offset_of!(Header, memory));
        self.load_field(Type::I64, memory, offset_of!(Memory, bytes), Region::Sizes)
    }

    /// The host's address for the one on the stack. It needs no check, since the guard pages reach further than it can.
    fn pop_address(&mut self, memarg: MemArg) -> Value {
        let index = self.pop_unsigned();
        let base = self.memory_base();
        let address = self.b.offset(base, index);
        self.b.offset(address, memarg.offset)
    }

    /// The start of a range. This is checked first, since a copy or a fill that traps must write nothing.
    fn pop_range(&mut self, length: Value) -> Value {
        let start = self.pop_unsigned();
        let end = self.b.add(start, length);
        let bytes = self.memory_bytes();
        let is_outside = self.b.ugt(end, bytes);
        self.trap_if(is_outside, Trap::MemoryOutOfBounds);
        let base = self.memory_base();
        self.b.offset(base, start)
    }

    /// Takes the address from the stack, as `store` does.
    pub fn load(&mut self, ty: Type, memarg: MemArg) -> Value {
        let address = self.pop_address(memarg);
        self.b.load_with(ty, address, Region::Linear.access())
    }

    pub fn load_signed(&mut self, from: Type, to: Type, memarg: MemArg) -> Value {
        let value = self.load(from, memarg);
        self.b.sext(to, value)
    }

    pub fn load_unsigned(&mut self, from: Type, to: Type, memarg: MemArg) -> Value {
        let value = self.load(from, memarg);
        self.b.zext(to, value)
    }

    pub fn store(&mut self, value: Value, memarg: MemArg) {
        let address = self.pop_address(memarg);
        self.b.store_with(address, value, Region::Linear.access());
    }

    fn store_part(&mut self, ty: Type, memarg: MemArg) {
        let value = self.pop();
        let part = self.b.trunc(ty, value);
        self.store(part, memarg);
    }
}
