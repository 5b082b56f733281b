//! The store owns the code and all that instances can share. Nothing is freed before it is dropped, so references
//! between them are plain pointers.

use std::any::Any;
use std::cell::Cell;
use std::collections::HashMap;
use std::rc::Rc;

use chainsel::{Jit, Options};
use wasmparser::{FuncType, GlobalType};

use crate::layout::{Function, Trampoline, Trap};
use crate::memory::Memory;
use crate::module::Module;
use crate::table::Table;
use crate::{Result, helpers, translate};

/// How much of the thread's stack programs may use, from where the store is made. The thread must have more.
const STACK_BYTES: usize = 1 << 20;

pub struct Store {
    pub jit: Jit,
    pub stack_limit: usize,
    /// By their numbers, each with its trampoline once some module has needed that.
    types: Vec<(FuncType, Option<Trampoline>)>,
    numbers: HashMap<FuncType, u32>,
    objects: Vec<Rc<dyn Any>>,
    modules: usize,
}

pub struct Compiled {
    pub module: Module,
    /// The store's number for each of the module's types.
    pub type_numbers: Vec<u32>,
    /// The address of each function, by its index; null unless it is the module's own, and escapes.
    pub code: Vec<*const u8>,
}

/// What one instance can export, and another import.
#[derive(Clone)]
pub enum Extern {
    Function(Rc<Function>),
    Table(Rc<Table>),
    Memory(Rc<Memory>),
    Global(Global),
}

#[derive(Clone, Copy)]
pub struct Global {
    pub ty: GlobalType,
    pub value: *const Cell<u128>,
}

impl Global {
    pub fn get(self) -> u128 {
        // SAFETY: the store keeps the global.
        unsafe { &*self.value }.get()
    }
}

impl Store {
    pub fn new(options: &Options) -> Result<Store> {
        let jit = Jit::new(options)?;
        jit.define_symbol(helpers::NAME, helpers::call as *const u8);
        let stack_limit = (&raw const jit).addr() - STACK_BYTES;
        Ok(Store { jit, stack_limit, types: Vec::new(), numbers: HashMap::new(), objects: Vec::new(), modules: 0 })
    }

    /// Keeps an object alive, and in its place, for as long as the store lasts.
    pub fn keep<T: 'static>(&mut self, object: T) -> Rc<T> {
        let object = Rc::new(object);
        self.objects.push(object.clone());
        object
    }

    pub fn type_number(&mut self, ty: &FuncType) -> u32 {
        *self.numbers.entry(ty.clone()).or_insert_with(|| {
            self.types.push((ty.clone(), None));
            self.types.len() as u32 - 1
        })
    }

    #[cfg(test)]
    pub fn type_of(&self, function: &Function) -> &FuncType {
        &self.types[function.ty as usize].0
    }

    /// Gives the IR, the module, and the numbers of its types.
    pub fn translate(&mut self, bytes: &[u8]) -> Result<(chainsel::Module, Module, Vec<u32>)> {
        let (module, bodies) = Module::decode(bytes)?;
        let type_numbers: Vec<u32> = module.types.iter().map(|ty| self.type_number(ty)).collect();
        self.modules += 1;
        Ok((translate::module(&module, &bodies, &type_numbers, &self.name_of_addresses())?, module, type_numbers))
    }

    /// The name of the latest module's list of functions.
    fn name_of_addresses(&self) -> String {
        format!("module{}", self.modules)
    }

    pub fn compile(&mut self, bytes: &[u8]) -> Result<Compiled> {
        let (mut output, module, type_numbers) = self.translate(bytes)?;

        // The host can call what is exported, and the start function.
        let exported = module.exports.iter().filter(|export| export.1 == wasmparser::ExternalKind::Func);
        let called = exported.map(|export| export.2).chain(module.start);
        let mut lacking: Vec<u32> =
            called.map(|index| type_numbers[module.functions[index as usize] as usize]).collect();
        lacking.retain(|&number| self.types[number as usize].1.is_none());
        lacking.sort_unstable();
        lacking.dedup();
        for &number in &lacking {
            translate::trampoline(&mut output, &format!("trampoline{number}"), &self.types[number as usize].0)?;
        }

        self.jit.add(output)?;
        for number in lacking {
            self.types[number as usize].1 = Some(self.jit.function(&format!("trampoline{number}"))?);
        }
        let addresses =
            self.jit.address(&self.name_of_addresses()).ok_or("the module has lost its list of functions")?;
        // SAFETY: the list has a word for each function.
        let code = unsafe { std::slice::from_raw_parts(addresses.cast(), module.functions.len()) }.to_vec();
        Ok(Compiled { module, type_numbers, code })
    }

    /// Calls an exported function. Each value is in the low bits of its word, and a reference must be one of this
    /// store's. An error is a [`Trap`] if the program trapped.
    pub fn call(&self, function: &Function, args: &[u128]) -> Result<Vec<u128>> {
        let (ty, trampoline) = &self.types[function.ty as usize];
        let trampoline = trampoline.ok_or("no module exports a function of this type")?;
        if args.len() != ty.params().len() {
            return Err(format!("the function takes {} arguments", ty.params().len()).into());
        }
        let mut values = args.to_vec();
        values.resize(args.len() + ty.results().len(), 0);
        let pointer = values.as_mut_ptr();
        // SAFETY: the trampoline is for this type, and the host's functions own nothing when they raise a trap.
        match unsafe { self.jit.catch_traps(|| trampoline(function, pointer)) } {
            Ok(()) => Ok(values.split_off(args.len())),
            Err(trapped) => Err(match trapped.code.and_then(Trap::from_code) {
                Some(trap) => trap.into(),
                None => format!("a trap without a code: {trapped:?}").into(),
            }),
        }
    }
}
