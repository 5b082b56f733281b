//! What an instruction asks of the allocator: how each of its virtual registers is used, and which registers it takes.

use super::Kind;
use crate::machine::{Body, Class, Extra, Inst, Place, Reg, RegSet, Role, Traits};

/// Where an instruction keeps a register: among the row's, in its address, or among the extra operands.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) struct Field(u16);

impl Field {
    /// For an argument or a parameter, which no instruction holds.
    pub const NONE: Field = Field(u16::MAX);
    const BASE: Field = Field(6);
    const INDEX: Field = Field(7);
    const FIRST_EXTRA: u16 = 8;

    #[inline]
    pub fn of<'a>(self, inst: &'a mut Inst, extras: &'a mut [Extra]) -> &'a mut Reg {
        match self {
            Field(number @ ..6) => &mut inst.regs[usize::from(number)],
            Field::BASE => &mut inst.address.base,
            Field::INDEX => &mut inst.address.index,
            Field(number) => &mut extras[inst.extra as usize].operands[usize::from(number - Field::FIRST_EXTRA)].reg,
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Operand {
    /// The virtual register's index.
    pub value: u32,
    /// A tied result is `WriteEarly`, and its input still an ordinary read.
    pub kind: Kind,
    pub field: Field,
    /// The number of the fixed register.
    pub fixed: u8,
    /// The input whose register a tied result takes.
    pub tied_to: Field,
    /// How much of an integer register the row reads or writes.
    pub bytes: u8,
}

/// The physical registers that an instruction takes for itself.
#[derive(Clone, Copy, Default)]
pub(super) struct Reserved {
    /// While it reads, and while it writes.
    pub reading: RegSet,
    pub writing: RegSet,
    /// What it changes besides its virtual results.
    pub changed: RegSet,
}

impl Reserved {
    #[inline]
    fn classify(&mut self, reg: Reg, role: Role, place: Place, field: Field, first_field: u16) -> Operand {
        let mut operand =
            Operand { value: reg.index() as u32, kind: Kind::Read, field, fixed: 0, tied_to: Field::NONE, bytes: 0 };
        operand.kind = match (place, role) {
            (Place::Free, Role::Def) => Kind::Write,
            (Place::Free, Role::Early) => Kind::WriteEarly,
            (Place::Free, Role::Late) => Kind::ReadLate,
            (Place::Free, _) => Kind::Read,
            (Place::Tied(input), _) => {
                operand.tied_to = Field(first_field + u16::from(input));
                Kind::WriteEarly
            }
            (Place::Fixed(fixed), _) => {
                operand.fixed = fixed.number();
                if role != Role::Def {
                    self.reading.insert(fixed);
                }
                if role != Role::Use {
                    self.writing.insert(fixed);
                }
                if role.is_result() { Kind::WriteFixed } else { Kind::ReadFixed }
            }
        };
        operand
    }
}

/// Calls `each` on the virtual registers of an instruction, in the order of their fields.
#[inline(always)]
pub(super) fn visit(body: &Body, inst: &Inst, mut each: impl FnMut(Operand)) -> Reserved {
    let row = body.row(inst);
    let mut reserved = Reserved { reading: RegSet(0), writing: row.clobbers, changed: row.clobbers };
    // A sequence may write a result before its last access.
    let mut is_address_late = row.steps.len() > 1;
    // A slot need not be aligned, and an instruction has one address.
    let mut may_read_slot = !row.is(Traits::ALIGNED);
    for ((spec, &reg), number) in row.operands.iter().zip(&inst.regs).zip(0..) {
        if !reg.is_virtual() {
            is_address_late |= spec.role == Role::Late && !reg.is_some();
            if reg.is_some() && spec.role.is_result() {
                reserved.changed.insert(reg);
            }
            continue;
        }
        let mut operand = reserved.classify(reg, spec.role, spec.place, Field(number), 0);
        let is_int = spec.class == Class::Int;
        if is_int {
            operand.bytes = spec.bits as u8 / 8;
        }
        // A float's slot is no larger than its value.
        if spec.memory_bits != 0
            && spec.role == Role::Use
            && (is_int || spec.memory_bits <= 8 * u16::from(body.virtuals[reg.index()].bytes))
            && std::mem::take(&mut may_read_slot)
            && operand.kind == Kind::Read
        {
            operand.kind = Kind::ReadAnywhere;
        }
        each(operand);
    }
    let address_role = if is_address_late { Role::Late } else { Role::Use };
    for (reg, field) in [(inst.address.base, Field::BASE), (inst.address.index, Field::INDEX)] {
        if reg.is_virtual() {
            each(reserved.classify(reg, address_role, Place::Free, field, 0));
        }
    }
    if let Some(extra) = body.extras.get(inst.extra as usize) {
        reserved.writing = reserved.writing.with(extra.clobbers);
        reserved.changed = reserved.changed.with(extra.clobbers);
        for (operand, number) in extra.operands.iter().zip(Field::FIRST_EXTRA..) {
            if operand.reg.is_virtual() {
                each(reserved.classify(operand.reg, operand.role, operand.place, Field(number), Field::FIRST_EXTRA));
            } else if operand.role.is_result() {
                reserved.changed.insert(operand.reg);
            }
        }
    }
    reserved
}
