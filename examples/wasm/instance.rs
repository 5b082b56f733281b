//! Links a compiled module with its imports, and gives it a context.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use wasmparser::{ExternalKind, TypeRef};

use crate::Result;
use crate::layout::{self, Function, Header, Trap};
use crate::memory::Memory;
use crate::module::{Constant, Module};
use crate::store::{Compiled, Extern, Global, Store};
use crate::table::{Table, span};

pub struct Instance {
    module: Module,
    /// An instance that has no memory has an empty one here.
    pub memory: Rc<Memory>,
    pub tables: Vec<Rc<Table>>,
    globals: Vec<Global>,
    /// `None` for a function that does not escape. Compiled code reads `references`, which has the same.
    functions: Vec<Option<Rc<Function>>>,
    references: Vec<*const Function>,
    elements: RefCell<Vec<Vec<usize>>>,
    data: RefCell<Vec<Vec<u8>>>,
}

/// Whether a table or memory of this size and maximum can stand for one with the wanted limits.
fn fits(size: u64, maximum: Option<u64>, wanted_size: u64, wanted_maximum: Option<u64>) -> bool {
    size >= wanted_size && wanted_maximum.is_none_or(|wanted| maximum.is_some_and(|maximum| maximum <= wanted))
}

impl Store {
    /// Takes something for each of the module's imports, fills its tables and memory, and runs its start function.
    pub fn instantiate(&mut self, compiled: Compiled, imports: &[Extern]) -> Result<Rc<Instance>> {
        let Compiled { mut module, type_numbers, code, .. } = compiled;
        assert_eq!(imports.len(), module.imports.len());
        let mapping = self.keep(Memory::new(layout::fields_bytes(&module), module.own_memory)?);
        let context = mapping.base;
        let data = module.data.iter_mut().map(|segment| std::mem::take(&mut segment.items)).collect();
        let mut instance = Instance {
            module,
            memory: mapping,
            tables: Vec::new(),
            globals: Vec::new(),
            functions: Vec::new(),
            references: Vec::new(),
            elements: RefCell::default(),
            data: RefCell::new(data),
        };
        instance.link(imports, &type_numbers)?;
        instance.define(context, &code, &type_numbers)?;

        // Even if a segment is out of bounds, those before it may have put this instance's functions in a shared table.
        let instance = self.keep(instance);
        let header = Header {
            instance: &*instance,
            functions: instance.references.as_ptr(),
            memory: &*instance.memory,
            stack_limit: self.stack_limit,
        };
        // SAFETY: the mapping has room for the fields.
        unsafe { context.cast::<Header>().sub(1).write(header) };
        instance.copy_active_segments()?;
        if let Some(start) = instance.module.start.and_then(|start| instance.functions[start as usize].as_ref()) {
            self.call(start, &[])?;
        }
        Ok(instance)
    }
}

impl Instance {
    fn link(&mut self, imports: &[Extern], type_numbers: &[u32]) -> Result<()> {
        for (import, given) in self.module.imports.iter().zip(imports) {
            match (import.ty, given.clone()) {
                (TypeRef::Func(ty), Extern::Function(function)) if function.ty == type_numbers[ty as usize] => {
                    self.functions.push(Some(function));
                }
                (TypeRef::Table(ty), Extern::Table(table))
                    if table.ty.element_type == ty.element_type
                        && fits(table.size.get().into(), table.ty.maximum, ty.initial, ty.maximum) =>
                {
                    self.tables.push(table);
                }
                (TypeRef::Memory(ty), Extern::Memory(memory))
                    if fits(memory.pages(), memory.maximum, ty.initial, ty.maximum) =>
                {
                    self.memory = memory;
                }
                (TypeRef::Global(ty), Extern::Global(global)) if global.ty == ty => self.globals.push(global),
                _ => return Err(format!("incompatible import type for `{}.{}`", import.module, import.name).into()),
            }
        }
        Ok(())
    }

    /// Makes the module's own functions, tables and globals, and fills in the fields that lead to them.
    fn define(&mut self, context: *mut u8, code: &[*const u8], type_numbers: &[u32]) -> Result<()> {
        let module = &self.module;
        let field = |offset: i64| context.wrapping_offset(offset as isize);
        for (&code, &ty) in code.iter().zip(&module.functions).skip(module.imported_functions) {
            let function = Function { code, context, ty: type_numbers[ty as usize] };
            self.functions.push(if code.is_null() { None } else { Some(Rc::new(function)) });
        }
        self.references = self.functions.iter().map(|it| it.as_ref().map_or(std::ptr::null(), Rc::as_ptr)).collect();
        for &ty in &module.tables[self.tables.len()..] {
            self.tables.push(Rc::new(Table::new(ty)?));
        }
        for (index, table) in (0..).zip(&self.tables) {
            // SAFETY: the mapping has room for the fields.
            unsafe { field(layout::table(module, index)).cast::<*const Table>().write(&**table) };
        }
        for (index, &(ty, first_value)) in (0..).zip(&module.globals) {
            let place = field(layout::global(index)).cast::<Cell<u128>>();
            let contents = match first_value {
                Some(constant) => {
                    self.globals.push(Global { ty, value: place });
                    self.evaluate(constant)
                }
                None => self.globals[index as usize].value as u128,
            };
            // SAFETY: as above.
            unsafe { place.write(Cell::new(contents)) };
        }
        for segment in &module.elements {
            let references = segment.items.iter().map(|&item| self.evaluate(item) as usize).collect();
            self.elements.borrow_mut().push(references);
        }
        Ok(())
    }

    fn evaluate(&self, constant: Constant) -> u128 {
        match constant {
            Constant::Bits(bits) => bits,
            Constant::Global(index) => self.globals[index as usize].get(),
            Constant::Function(index) => self.references[index as usize] as u128,
        }
    }

    fn copy_active_segments(&self) -> Result<()> {
        for (index, segment) in (0..).zip(&self.module.elements) {
            if let Some((table, offset)) = segment.destination {
                self.init_table(index, table, self.evaluate(offset) as u32, 0, segment.items.len() as u32)?;
                self.drop_elements(index);
            }
        }
        for (index, segment) in (0..).zip(&self.module.data) {
            if let Some((_, offset)) = segment.destination {
                let length = self.data.borrow()[index as usize].len();
                self.init_memory(index, self.evaluate(offset) as u32, 0, length as u32)?;
                self.drop_data(index);
            }
        }
        Ok(())
    }

    pub fn export(&self, name: &str) -> Option<Extern> {
        let &(_, kind, index) = self.module.exports.iter().find(|export| export.0 == name)?;
        Some(match kind {
            ExternalKind::Func => Extern::Function(self.functions[index as usize].clone()?),
            ExternalKind::Table => Extern::Table(self.tables[index as usize].clone()),
            ExternalKind::Memory => Extern::Memory(self.memory.clone()),
            ExternalKind::Global => Extern::Global(self.globals[index as usize]),
            _ => return None,
        })
    }

    pub fn init_table(
        &self,
        segment: u32,
        table: u32,
        to: u32,
        from: u32,
        count: u32,
    ) -> std::result::Result<(), Trap> {
        let segment = &self.elements.borrow()[segment as usize];
        let references = segment.get(span(from, count as usize)).ok_or(Trap::TableOutOfBounds)?;
        self.tables[table as usize].write(to, references.iter().copied())
    }

    pub fn init_memory(&self, segment: u32, to: u32, from: u32, count: u32) -> std::result::Result<(), Trap> {
        let segment = &self.data.borrow()[segment as usize];
        self.memory.write(to, segment.get(span(from, count as usize)).ok_or(Trap::MemoryOutOfBounds)?)
    }

    pub fn drop_elements(&self, segment: u32) {
        self.elements.borrow_mut()[segment as usize] = Vec::new();
    }

    pub fn drop_data(&self, segment: u32) {
        self.data.borrow_mut()[segment as usize] = Vec::new();
    }
}
