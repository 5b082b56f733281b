//! The body of a program or a subprogram: a builder, and what only BPF has.

use std::ops::{Deref, DerefMut};

use super::describe::{Describer, Nodes};
use super::hook::Context;
use super::{BtfType, Field, Global, Helper};
use crate::builder::{Attribute, Builder, Call};
use crate::ir::{Op, Signature, Symbol, SymbolKind, Type, Value};
use crate::{Error, Result};

/// What a CO-RE relocation asks about a field, numbered as `enum bpf_core_relo_kind`.
#[derive(Clone, Copy)]
enum Question {
    Offset = 0,
    Size = 1,
    Exists = 2,
    LeftShift = 4,
    RightShift = 5,
}

/// Builds one function of an [`Object`](super::Object). It has all the methods of [`Builder`] too, and reports a
/// misuse in the same way, when it is finished.
#[derive(Debug)]
#[must_use = "the function is added to the object by `finish`"]
pub struct Function<'o> {
    pub(super) builder: Builder<'o>,
    pub(super) nodes: &'o mut Nodes,
    pub(super) context: Context,
}

impl<'o> Deref for Function<'o> {
    type Target = Builder<'o>;

    fn deref(&self) -> &Builder<'o> {
        &self.builder
    }
}

impl DerefMut for Function<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.builder
    }
}

impl Function<'_> {
    /// Checks the function, and adds it to the object.
    pub fn finish(self) -> Result<()> {
        self.builder.finish()
    }

    /// Goes on with what was found, or else remembers the error and gives a value that nothing will use.
    #[track_caller]
    fn with<T>(&mut self, method: &'static str, found: Result<T>, then: impl FnOnce(&mut Self, T) -> Value) -> Value {
        match self.accept(method, found) {
            Some(found) => then(self, found),
            None => self.undefined(Type::I64),
        }
    }

    /// The probed function's or the tracepoint's argument with this index, as an integer or a pointer.
    ///
    /// Of classic tracepoints, only those of system calls have arguments; for others, use [`load_static`](Self::load_static).
    #[track_caller]
    pub fn argument(&mut self, index: usize, ty: Type) -> Value {
        let word = self.context.arguments.get(index).copied();
        self.with(
            "argument",
            word.ok_or_else(|| Error::invalid(format!("this hook has no argument {index}"))),
            |this, word| this.context_word(word, ty),
        )
    }

    /// What the probed function or the system call returned.
    #[track_caller]
    pub fn return_value(&mut self, ty: Type) -> Value {
        let word = self.context.result.ok_or_else(|| Error::invalid("this hook has no return value"));
        self.with("return_value", word, |this, word| this.context_word(word, ty))
    }

    #[track_caller]
    fn context_word(&mut self, word: usize, ty: Type) -> Value {
        let context = self.param(0);
        let address = self.static_address(context, 8 * word as u32);
        if ty.bits() >= 64 {
            return self.load(ty, address);
        }
        let whole = self.load(Type::I64, address);
        self.trunc(ty, whole)
    }

    /// An address that loads and stores reach as the unchanged pointer and a constant.
    #[track_caller]
    fn static_address(&mut self, pointer: Value, offset: u32) -> Value {
        let marked = self.call_with(Call::intrinsic("llvm.preserve.static.offset", &[Type::PTR]), &[pointer]);
        self.offset(marked, offset)
    }

    /// Reads a field of a context, whose layout is `ty`, in the one form that the verifier allows.
    #[track_caller]
    pub fn load_static(&mut self, context: Value, ty: &BtfType, path: &str) -> Value {
        let field = ty.field(path).and_then(|(offset, ty)| Ok((offset, ty.value_type()?)));
        self.with("load_static", field, |this, (offset, ty)| {
            let address = this.static_address(context, offset);
            this.load(ty, address)
        })
    }

    /// Writes such a field.
    #[track_caller]
    pub fn store_static(&mut self, context: Value, ty: &BtfType, path: &str, value: Value) {
        let offset = ty.field(path).and_then(|(offset, ty)| match ty.value_type()? {
            ty if ty == self.type_of(value) => Ok(offset),
            ty => Err(Error::invalid(format!("the field `{path}` holds a `{ty}`"))),
        });
        if let Some(offset) = self.accept("store_static", offset) {
            let address = self.static_address(context, offset);
            self.store(address, value);
        }
    }

    fn context_type(&self) -> Result<BtfType> {
        self.context
            .fields
            .clone()
            .ok_or_else(|| Error::invalid("only a networking program's context has named fields"))
    }

    /// Reads a 32-bit field of a networking program's context, such as `"ingress_ifindex"` or `"cb.0"`.
    #[track_caller]
    pub fn context_field(&mut self, path: &str) -> Value {
        let context = self.param(0);
        self.with("context_field", self.context_type(), |this, ty| this.load_static(context, &ty, path))
    }

    /// Writes such a field.
    #[track_caller]
    pub fn set_context_field(&mut self, path: &str, value: Value) {
        let context = self.param(0);
        let ty = self.context_type();
        if let Some(ty) = self.accept("set_context_field", ty) {
            self.store_static(context, &ty, path, value);
        }
    }

    /// The start and the end of an XDP or classifier program's packet. Compare with the end before each access.
    #[track_caller]
    pub fn packet(&mut self) -> (Value, Value) {
        let allowed =
            self.context.has_packet.then_some(()).ok_or_else(|| Error::invalid("this hook cannot see its packet"));
        self.accept("packet", allowed);
        let pointers = ["data", "data_end"].map(|field| {
            let narrow = self.context_field(field);
            let wide = self.zext(Type::I64, narrow);
            self.inttoptr(Type::PTR, wide)
        });
        pointers.into()
    }

    /// Calls a helper. A map or a callback is passed as its [`address`](Builder::address).
    #[track_caller]
    pub fn helper(&mut self, helper: Helper, args: &[Value]) -> Value {
        let params: Vec<_> = args.iter().map(|&arg| self.type_of(arg)).collect();
        let signature = Signature::new(&params, Some(helper.result).filter(|&ty| ty != Type::VOID).as_slice());
        let number = self.int(Type::PTR, helper.number);
        self.call_with(Call::indirect(number, &signature).attribute(Attribute::NoUnwind), args)
    }

    /// The address of a copy of the value on the stack, which is how helpers take keys and values.
    #[track_caller]
    pub fn on_stack(&mut self, value: Value) -> Value {
        let size = u64::from(self.type_of(value).bytes());
        let slot = self.slot(size, size.next_power_of_two().min(8));
        self.store(slot, value);
        slot
    }

    /// The address of a global variable or a setting.
    #[track_caller]
    pub fn global(&mut self, global: Global) -> Value {
        let address = self.address(global.symbol);
        if !global.is_setting {
            return address;
        }
        // The loader may change the contents, so the optimizer must not see whose they are.
        self.op("global", Op::Opaque, Type::PTR, &[address])
    }

    /// The loader's answer about a field. `local` is the answer for the kernel that the field was taken from.
    fn ask(&mut self, field: &Field, question: Question, local: u32) -> Value {
        let module = self.builder.module();
        let root = Describer { nodes: self.nodes, metadata: &mut module.metadata }.ty(&field.root);
        let name = format!("llvm.field{}:{}:{local}${}", root.0, question as u32, field.access);
        let placeholder = module.lookup(&name).unwrap_or_else(|| {
            let kind = SymbolKind::Variable { size: 8, constant: false, contents: None };
            module.add_symbol(Symbol {
                debug_type: Some(root),
                align_log2: Some(3),
                ..Symbol::new(name.as_bytes(), kind)
            })
        });
        let address = self.address(placeholder);
        self.load(Type::I64, address)
    }

    /// Whether the running kernel has the field, as an `i1`. Where it does not, no use of the field may be reached.
    #[track_caller]
    pub fn field_exists(&mut self, field: &Field) -> Value {
        let answer = self.ask(field, Question::Exists, 1);
        self.ne(answer, 0)
    }

    /// The address of a field of the struct that `pointer` points at.
    #[track_caller]
    pub fn field_address(&mut self, pointer: Value, field: &Field) -> Value {
        let has_address =
            (field.member.bits == 0).then_some(()).ok_or_else(|| Error::invalid("a bitfield has no address"));
        self.with("field_address", has_address, |this, ()| {
            let offset = this.ask(field, Question::Offset, field.member.bit_offset / 8);
            this.offset(pointer, offset)
        })
    }

    /// Loads a field through a pointer whose type the verifier knows, such as an argument of an fentry program.
    #[track_caller]
    pub fn load_field(&mut self, pointer: Value, field: &Field) -> Value {
        let address = self.field_address(pointer, field);
        self.with("load_field", field.ty().value_type(), |this, ty| this.load(ty, address))
    }

    /// Reads a field or a bitfield through any kernel pointer, with a helper. If that fails, the value is 0.
    #[track_caller]
    pub fn read_field(&mut self, pointer: Value, field: &Field) -> Value {
        self.with("read_field", field.ty().value_type(), |this, ty| {
            // The smallest aligned unit that holds all the bits, as loaders choose it.
            let start = field.member.bit_offset;
            let mut size = field.ty().size();
            let bits = if field.member.bits == 0 { 8 * size } else { field.member.bits };
            while field.member.bits != 0 && size < 8 && start % (8 * size) + bits > 8 * size {
                size *= 2;
            }
            let offset = if field.member.bits == 0 { start / 8 } else { start / (8 * size) * size };
            let zero = this.int(Type::I64, 0);
            let buffer = this.on_stack(zero);
            let length = this.ask(field, Question::Size, size);
            let distance = this.ask(field, Question::Offset, offset);
            let address = this.offset(pointer, distance);
            this.helper(Helper::PROBE_READ_KERNEL, &[buffer, length, address]);
            if field.member.bits == 0 {
                return this.load(ty, buffer);
            }
            let unit = this.load(Type::I64, buffer);
            let left = this.ask(field, Question::LeftShift, 64u32.saturating_sub(start - 8 * offset + bits));
            let top = this.shl(unit, left);
            let right = this.ask(field, Question::RightShift, 64u32.saturating_sub(bits));
            let value = if field.ty().is_signed() { this.ashr(top, right) } else { this.lshr(top, right) };
            if ty.bits() < 64 { this.trunc(ty, value) } else { value }
        })
    }
}
