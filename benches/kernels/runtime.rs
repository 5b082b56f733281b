//! What the front end of a small language would have: arrays, checks and loops, each translated in the plainest way.

use chainsel::builder::{Access, Builder, Operand, Promise};
use chainsel::ir::{Type, Value};

/// An array's header, as the host has it.
#[repr(C)]
pub struct Array {
    pub length: u64,
    pub data: *mut u8,
}

/// The kinds of memory that never overlap.
#[derive(Clone, Copy)]
pub enum Class {
    Length,
    Data,
    Element,
    Frame,
}

impl From<Class> for Access {
    fn from(class: Class) -> Access {
        Access::new().alias_class(class as u32)
    }
}

pub const OUT_OF_BOUNDS: u8 = 1;
pub const WRONG_TAG: u8 = 2;
pub const OVERFLOW: u8 = 3;

pub fn length(b: &mut Builder, array: Value) -> Value {
    b.load_with(Type::I64, array, Class::Length.into())
}

/// The address of an element, after a check of its index.
pub fn element(b: &mut Builder, array: Value, index: Value, size: i64) -> Value {
    let index = b.sext(Type::I64, index);
    let length = length(b, array);
    let is_outside = b.uge(index, length);
    b.trap_if(is_outside, OUT_OF_BOUNDS);
    let field = b.offset(array, 8);
    let data = b.load_with(Type::PTR, field, Class::Data.into());
    let offset = b.mul(index, size);
    let address = b.offset(data, offset);
    b.promise(address, Promise::InBounds);
    address
}

pub fn get(b: &mut Builder, ty: Type, array: Value, index: Value) -> Value {
    let address = element(b, array, index, ty.bytes().into());
    b.load_with(ty, address, Class::Element.into())
}

pub fn set(b: &mut Builder, array: Value, index: Value, value: Value) {
    let size = b.type_of(value).bytes();
    let address = element(b, array, index, size.into());
    b.store_with(address, value, Class::Element.into());
}

pub fn checked_add(b: &mut Builder, x: Value, y: Value) -> Value {
    let overflows = b.sadd_overflows(x, y);
    b.trap_if(overflows, OVERFLOW);
    b.add(x, y)
}

pub fn checked_mul(b: &mut Builder, x: Value, y: Value) -> Value {
    let overflows = b.smul_overflows(x, y);
    b.trap_if(overflows, OVERFLOW);
    b.mul(x, y)
}

/// `while condition { body }`
pub fn repeat(b: &mut Builder, condition: impl FnOnce(&mut Builder) -> Value, body: impl FnOnce(&mut Builder)) {
    let [test, inside, after] = [(); 3].map(|()| b.block());
    b.jump(test);
    b.switch_to(test);
    let goes_on = condition(b);
    b.branch(goes_on, inside, after);
    b.switch_to(inside);
    body(b);
    b.jump(test);
    b.switch_to(after);
}

/// `for (i = start; i < end(); i += 1) body(i)`
pub fn count(
    b: &mut Builder,
    ty: Type,
    start: impl Into<Operand>,
    end: impl FnOnce(&mut Builder) -> Value,
    body: impl FnOnce(&mut Builder, Value),
) {
    let counter = b.variable(ty);
    b.set(counter, start);
    let condition = |b: &mut Builder| {
        let index = b.get(counter);
        let end = end(b);
        b.slt(index, end)
    };
    repeat(b, condition, |b| {
        let index = b.get(counter);
        body(b, index);
        let next = b.add(index, 1);
        b.set(counter, next);
    });
}

/// `for i in 0..array.length`, which reads the length in each trip.
pub fn each_index(b: &mut Builder, array: Value, body: impl FnOnce(&mut Builder, Value)) {
    count(b, Type::I64, 0, |b| length(b, array), body);
}

pub fn when(b: &mut Builder, condition: Value, then: impl FnOnce(&mut Builder)) {
    let [inside, after] = [(); 2].map(|()| b.block());
    b.branch(condition, inside, after);
    b.switch_to(inside);
    then(b);
    b.jump(after);
    b.switch_to(after);
}
