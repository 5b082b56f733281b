//! Turns plans into instructions, and makes none twice.

use super::bytes::{BLOCK, constant, is_undefined};
use super::plan::{INTERMEDIATE, Node, Plan};
use super::request::{Origin, Region};
use super::table::{Control, Mover, Pick, Use};
use super::trace::has_bytes;
use crate::analysis::{Address, BaseIndex};
use crate::ir::hash::{Map, Set};
use crate::ir::{self, Args, Function, Op, Type, Value, eval};
use crate::machine::Class;

/// Rebuilds one block.
pub(super) struct Emitter<'f> {
    pub function: &'f mut Function,
    pub origin: ir::Origin,
    insts: Vec<Value>,
    /// New loads and their addresses, by the load that they stand before.
    early: Map<Value, Vec<Value>>,
    made: Map<(Op, Type, Args), Value>,
    /// By epoch, address and type.
    loads: Map<(u32, BaseIndex, i64, Type), Value>,
    /// The loads that have a user, and so cannot be folded into another.
    taken: Set<Value>,
}

fn quadwords(size: usize) -> Type {
    Type::I64.by(size as u32 / 8)
}

impl<'f> Emitter<'f> {
    pub fn new(function: &'f mut Function) -> Self {
        Emitter {
            function,
            origin: ir::Origin::NONE,
            insts: Vec::new(),
            early: Map::default(),
            made: Map::default(),
            loads: Map::default(),
            taken: Set::default(),
        }
    }

    pub fn keep(&mut self, value: Value) {
        self.insts.push(value);
    }

    pub fn finish(mut self) -> Vec<Value> {
        let with_early = |value: Value| self.early.remove(&value).into_iter().flatten().chain([value]);
        self.insts.into_iter().flat_map(with_early).collect()
    }

    pub fn ty(&self, value: Value) -> Type {
        self.function[value].ty
    }

    pub fn op(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        *self.made.entry((op, ty, Args::from_slice(args))).or_insert_with(|| {
            let value = self.function.make(op, ty, args, self.origin);
            self.insts.push(value);
            value
        })
    }

    /// A vector that starts with the bytes of a vector or float. It stays in its register.
    pub fn cast(&mut self, value: Value, ty: Type) -> Value {
        let from = self.ty(value);
        if from == ty {
            return value;
        }
        if self.function[value].op == Op::Undef {
            return self.function.leaf(Op::Undef, ty);
        }
        if let Some(bytes) = eval::constant(self.function, value) {
            let repeated: Vec<u8> = bytes.iter().copied().cycle().take(ty.bytes() as usize).collect();
            return self.function.constant_from_bytes(ty, &repeated);
        }
        let nearer = if !from.is_vector() {
            let undef = self.function.leaf(Op::Undef, from.by(BLOCK as u32 / from.bytes()));
            self.insert_first(undef, value)
        } else if from.bytes() != ty.bytes() {
            let lanes = ty.bytes() / from.lane().bytes();
            let mask = (0..lanes).map(|lane| if lane < from.lanes() { lane as i32 } else { -1 });
            let op = Op::Shuffle(self.function.masks.push(mask.collect()));
            let undef = self.function.leaf(Op::Undef, from);
            self.op(op, from.by(lanes), &[value, undef])
        } else {
            self.op(Op::Bitcast, ty, &[value])
        };
        self.cast(nearer, ty)
    }

    fn insert_first(&mut self, vector: Value, scalar: Value) -> Value {
        let first = self.function.constant(Type::I64, 0);
        self.op(Op::InsertLane, self.ty(vector), &[vector, scalar, first])
    }

    /// A load that nothing else uses.
    pub fn private_load(&mut self, region: &Region, offset: usize, ty: Type) -> Value {
        let mut address = self.function[region.anchor].args[0];
        let origin = self.function[region.anchor].origin;
        let wanted = region.start.offset.wrapping_add(offset as i64);
        let mut distance = wanted.wrapping_sub(Address::of(self.function, address).offset);
        if let (Op::PtrAdd, &[base, step]) = (self.function[address].op, &*self.function[address].args)
            && let Some(step) = self.function.as_signed_const(step)
            && distance != 0
        {
            address = base;
            distance = distance.wrapping_add(step);
        }
        let early = self.early.entry(region.anchor).or_default();
        if distance != 0 {
            let distance = self.function.constant(Type::I64, distance as u64);
            address = self.function.make(Op::PtrAdd, self.function[address].ty, &[address, distance], origin);
            early.push(address);
        }
        let load = self.function.make(Op::Load(region.access.at_offset(offset as u64)), ty, &[address], origin);
        early.push(load);
        load
    }

    fn load(&mut self, region: &Region, offset: usize, ty: Type) -> Value {
        let key = (region.epoch, region.start.base_index, region.start.offset.wrapping_add(offset as i64), ty);
        if let Some(&load) = self.loads.get(&key) {
            return load;
        }
        let load = self.private_load(region, offset, ty);
        self.loads.insert(key, load);
        load
    }

    /// The value of a plan, as a vector of this type.
    pub fn vector(&mut self, movers: &[Mover], plan: &Plan, origins: &[Origin], ty: Type) -> Value {
        let value = match (&plan.node, origins) {
            // With its own type, a load can be folded into its user.
            (&Node::Load { source, offset, size, .. }, _)
                if let Origin::Memory(region) = &origins[usize::from(source)]
                    && size == ty.bytes() as usize =>
            {
                self.load(region, offset, ty)
            }
            _ => self.register(movers, plan, origins),
        };
        self.cast(value, ty)
    }

    /// A value of any type that has the bytes of a plan.
    fn register(&mut self, movers: &[Mover], plan: &Plan, origins: &[Origin]) -> Value {
        match plan.node {
            Node::Constant(ref want) if is_undefined(want) => self.function.leaf(Op::Undef, quadwords(want.len())),
            Node::Constant(ref want) => {
                let bytes = constant(want).expect("it has no source");
                self.function.constant_from_bytes(quadwords(want.len()), &bytes)
            }
            Node::Source(source) | Node::Load { source, .. } => match (&origins[usize::from(source)], &plan.node) {
                (&Origin::Register(value), _) => value,
                (Origin::Memory(region), &Node::Load { offset, size, class, is_folded, .. }) => {
                    let ty = match size {
                        _ if class == Class::Int => Type::int(8 * size as u32),
                        4 => Type::F32,
                        8 => Type::F64,
                        _ => quadwords(size),
                    };
                    let load = self.load(region, offset, ty);
                    self.taken.extend((!is_folded).then_some(load));
                    load
                }
                _ => unreachable!("memory is loaded, and a detour gives its source"),
            },
            Node::Step { mover, ref choices, ref operands } => {
                let mover = &movers[mover];
                let mut args: Args = operands.iter().map(|plan| self.register(movers, plan, origins)).collect();
                for (index, arg) in args.iter_mut().enumerate() {
                    // A constant is folded only if it has the operand's size.
                    if self.function[*arg].op.is_leaf() && self.ty(*arg).is_vector() {
                        *arg = self.cast(*arg, quadwords(usize::from(mover.input(index).bits / 8)));
                    }
                }
                if let Some(value) = self.as_insertion(mover, choices, &args) {
                    return value;
                }
                let is_splat = mover.usage == Use::Splat
                    && matches!(operands[0].node, Node::Load { size, .. } if size == mover.lane);
                let (op, ty) = match is_splat {
                    true => (Op::Splat, self.ty(args[0]).by(mover.lanes() as u32)),
                    false => (Op::Machine(mover.number), quadwords(mover.size)),
                };
                args.extend(self.control(mover, choices));
                if let Some(&known) = self.made.get(&(op, ty, args.clone())) {
                    return known;
                }
                let value = self.op(op, ty, &args);
                // Reading memory again costs no instruction, where sharing the load would.
                for (index, plan) in operands.iter().enumerate() {
                    if let Node::Load { source, offset, is_folded: true, .. } = plan.node
                        && let Origin::Memory(region) = &origins[usize::from(source)]
                        && !self.taken.contains(&args[index])
                    {
                        self.function[value].args[index] = self.private_load(region, offset, self.ty(args[index]));
                    }
                }
                value
            }
            Node::Detour([ref first, ref then]) => {
                let mut inner = origins.to_vec();
                inner[usize::from(INTERMEDIATE)] = Origin::Register(self.register(movers, first, origins));
                self.register(movers, then, &inner)
            }
        }
    }

    /// An instruction that only replaces the first lane with a float is left to the selector, which may get the
    /// operation that computes the float to do that as well.
    fn as_insertion(&mut self, mover: &Mover, choices: &[u8], args: &[Value]) -> Option<Value> {
        let is_float = |arg: &Value| self.ty(*arg).is_float() && !self.ty(*arg).is_vector();
        let scalar = args.iter().rposition(is_float).filter(|_| args.len() == 2 && mover.size == BLOCK)?;
        let ty = self.ty(args[scalar]);
        let side = |lane: usize| if lane * mover.lane < ty.bytes() as usize { scalar } else { 1 - scalar };
        let is_insertion = mover.lane <= ty.bytes() as usize
            && !args.iter().any(|&arg| matches!(self.function[arg].op, Op::Load(_)))
            && (0..mover.lanes()).all(|lane| mover.pick(choices[lane], lane) == Pick::Lane(side(lane), lane));
        is_insertion.then(|| {
            let vector = self.cast(args[1 - scalar], ty.by(BLOCK as u32 / ty.bytes()));
            self.insert_first(vector, args[scalar])
        })
    }

    fn control(&mut self, mover: &Mover, choices: &[u8]) -> Option<Value> {
        let byte = |at: usize| match mover.control {
            Control::Places if !at.is_multiple_of(mover.lane) => 0,
            _ => choices[at / mover.lane],
        };
        match mover.control {
            Control::None | Control::Implied => None,
            Control::Number { .. } => Some(self.function.constant(Type::I32, choices[0].into())),
            Control::Mask | Control::Places => {
                let bytes: Vec<u8> = (0..mover.size).map(byte).collect();
                Some(self.function.constant_from_bytes(quadwords(mover.size), &bytes))
            }
        }
    }
}

/// Drops casts that end where they began, and gives a load that is only used as another type that type. The selector
/// folds no load through a cast.
pub(super) fn uncast_loads(function: &mut Function) {
    let uses = function.use_counts();
    let is_cast = |function: &Function, value: Value| {
        let inst = &function[value];
        inst.op == Op::Bitcast && [inst.ty, function[inst.args[0]].ty].iter().all(|&ty| ty.is_vector() && has_bytes(ty))
    };
    let casts: Vec<Value> = function.instructions().filter(|&value| is_cast(function, value)).collect();
    let inner: Set<Value> = casts.iter().map(|&cast| function[cast].args[0]).filter(|&arg| uses[arg] == 1).collect();
    let mut replaced = Vec::new();
    for &cast in casts.iter().filter(|cast| !inner.contains(cast)) {
        let mut chain = vec![cast];
        let mut source = function[cast].args[0];
        while inner.contains(&source) && is_cast(function, source) {
            chain.push(source);
            source = function[source].args[0];
        }
        if inner.contains(&source) && matches!(function[source].op, Op::Load(access) if access.is_simple()) {
            function[source].ty = function[cast].ty;
        }
        if function[source].ty == function[cast].ty {
            replaced.extend(chain.into_iter().map(|link| (link, source)));
        }
    }
    replaced.into_iter().for_each(|(old, new)| function.replace(old, new));
    function.resolve_copies();
}
