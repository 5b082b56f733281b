//! The points of a function, and the names of the values that its variables have.

use std::sync::Arc;

use smallvec::SmallVec;

use super::{Input, Operand};
use crate::ir::hash::{Map, Set};
use crate::ir::{Arena, Entity, Function, MdId, Op, SlotId, Type, Value, entities};

/// What each entity has become, if anything.
type Images<K> = Arena<K, Option<K>>;

entities! {
    /// A value of the input, whatever has become of it.
    pub(crate) Name;
    pub(crate) RenamingId;
}

/// A run of the input's instructions in which no variable changes.
pub(crate) type Site = u32;

/// Points are numbered from here, above all metadata nodes.
const FIRST_POINT: u32 = 1 << 31;
/// How many operations away from a variable's value its ingredients are named.
const MAX_RECIPE_DEPTH: u8 = 3;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) struct Point {
    /// The `DILocation`, or `MdId::NONE`.
    pub location: MdId,
    pub site: Site,
    /// What the input's names are called here, if blocks have been copied.
    pub renaming: Option<RenamingId>,
}

#[derive(Clone, Debug)]
pub(crate) struct Named {
    pub ty: Type,
    pub held: Operand,
    /// How a debugger can compute it, where it is in no register.
    pub recipe: Option<(Op, SmallVec<[Name; 2]>)>,
    depth: u8,
}

impl Named {
    pub fn new(ty: Type, held: Operand) -> Named {
        Named { ty, held, recipe: None, depth: 0 }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Renaming {
    /// The one that applies before this one.
    pub earlier: Option<RenamingId>,
    /// Sorted, and counted from `first_name`.
    pub pairs: Arc<[(Name, Name)]>,
    pub first_name: u32,
}

/// The function's own input, or that of one that has been inlined into it.
#[derive(Clone, Debug)]
pub(crate) struct Instance {
    pub input: Arc<Input>,
    /// The input's sites and names count from these.
    pub first_site: Site,
    pub first_name: u32,
    /// The site of the call that it replaced.
    pub call: Option<Site>,
    /// For each variable, a location in its scope, or `MdId::NONE` if it is not to be shown.
    pub locations: Vec<MdId>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Tracker {
    /// In the order of their sites, each after the one that calls it.
    pub instances: Vec<Instance>,
    pub names: Arena<Name, Named>,
    /// The site whose variables the prologue shows.
    pub entry: Option<Site>,
    pub(super) sites: Site,
    pub(super) renamings: Arena<RenamingId, Renaming>,
    pub(super) forgotten: Vec<Value>,
    points: Vec<Point>,
}

fn has_recipe(function: &Function, value: Value) -> bool {
    use Op::*;
    let inst = &function[value];
    let is_word = |ty: Type| !ty.is_vector() && !ty.is_float() && ty.bits() <= 64;
    let is_known = match inst.op {
        Add | Sub | Mul | And | Or | Xor | PtrAdd | Trunc | ZExt | SExt | PtrToInt | IntToPtr => true,
        Shl | LShr | AShr => function.as_const(inst.args[1]).is_some_and(|count| count < inst.ty.bits().into()),
        _ => false,
    };
    is_known && is_word(inst.ty) && inst.args.iter().all(|&arg| is_word(function[arg].ty))
}

impl Tracker {
    pub(super) fn add_point(&mut self, point: Point) -> MdId {
        self.points.push(point);
        MdId(FIRST_POINT + self.points.len() as u32 - 1)
    }

    /// `None` for a plain location, at which nothing is known of the variables.
    pub fn point(&self, debug: MdId) -> Option<Point> {
        self.points.get(debug.0.checked_sub(FIRST_POINT)? as usize).copied()
    }

    /// What a name of the input is called at a point.
    pub fn renamed(&self, name: Name, renaming: Option<RenamingId>) -> Name {
        let chain: SmallVec<[&Renaming; 8]> =
            std::iter::successors(renaming, |&id| self.renamings[id].earlier).map(|id| &self.renamings[id]).collect();
        chain.iter().rev().fold(name, |name, Renaming { pairs, first_name, .. }| {
            let own = Name(name.0.wrapping_sub(*first_name));
            pairs.binary_search_by_key(&own, |&(old, _)| old).map_or(name, |at| Name(pairs[at].1.0 + first_name))
        })
    }

    /// The numbers of the instances that a site lies in, the innermost first, each with its own number for the site.
    pub fn stack(&self, site: Site) -> impl Iterator<Item = (usize, Site)> {
        let instance_of = |site: Site| self.instances.partition_point(|instance| instance.first_site <= site) - 1;
        let outer = move |&(instance, _): &(usize, Site)| self.instances[instance].call.map(|at| (instance_of(at), at));
        std::iter::successors(Some((instance_of(site), site)), outer)
            .map(|(instance, site)| (instance, site - self.instances[instance].first_site))
    }

    /// Leads each name past copies, and frees it of an instruction that is in no block, which passes do not keep right.
    pub(super) fn settle(&mut self, function: &Function) {
        let mut is_placed = Arena::filled(function.insts.len(), false);
        let blocks = function.blocks.items.iter();
        blocks.flat_map(|data| data.params.iter().chain(&data.insts)).for_each(|&value| is_placed[value] = true);
        let forgotten: Set<Value> = self.forgotten.drain(..).collect();
        let slot_of = |&value: &Value| if let Op::Slot(slot) = function[value].op { Some(slot) } else { None };
        let shared_slots: Set<SlotId> = forgotten.iter().filter_map(slot_of).collect();
        // An ingredient gets a new name, since the renamings so far are not about the value as it is now.
        let mut ingredients: Map<Value, Name> = Map::default();
        let mut index = 0;
        while let Some(&Named { ty, depth, ref held, ref recipe }) = self.names.items.get(index) {
            let name = Name::new(index);
            let mut held = held.clone();
            if let Operand::Value(mut value) = held {
                while function[value].op == Op::Copy && !forgotten.contains(&value) {
                    value = function[value].args[0];
                }
                let is_same = function[value].ty == ty && !forgotten.contains(&value);
                held = if is_same { Operand::of(function, value) } else { Operand::Unknown };
                if is_same && recipe.is_none() && depth < MAX_RECIPE_DEPTH && has_recipe(function, value) {
                    let ingredient = |&arg: &Value| {
                        let named = Named { depth: depth + 1, ..Named::new(function[arg].ty, Operand::Value(arg)) };
                        *ingredients.entry(arg).or_insert_with(|| self.names.push(named))
                    };
                    let args = function[value].args.iter().map(ingredient).collect();
                    self.names[name].recipe = Some((function[value].op, args));
                }
            }
            self.names[name].held = match held {
                Operand::Value(value) if !is_placed[value] => Operand::Unknown,
                Operand::Slot(slot, _) if shared_slots.contains(&slot) => Operand::Unknown,
                held => held,
            };
            index += 1;
        }
    }

    /// Follows the values to their new numbers. The names must be settled.
    pub fn renumber(&mut self, renamed: impl Fn(Value) -> Value) {
        for named in &mut self.names.items {
            if let Operand::Value(value) = &mut named.held {
                *value = renamed(*value);
            }
        }
    }

    /// Takes in the tracker of a callee whose body has replaced the call with the point `call`. `values` and `slots`
    /// give the copies of its own, and `inlined` what has become of a location.
    pub fn inline(
        &mut self,
        caller: &mut Function,
        call: MdId,
        callee: &Function,
        (values, slots): (&Images<Value>, &Images<SlotId>),
        mut inlined: impl FnMut(MdId) -> MdId,
    ) {
        let (Some(call), Some(mut other)) = (self.point(call), callee.tracker.clone()) else { return };
        other.settle(callee);
        let first_name = self.names.len() as u32;
        let first_renaming = self.renamings.len() as u32;
        let first_site = self.sites;
        self.sites += other.sites;
        for mut named in std::mem::take(&mut other.names.items) {
            named.held = match named.held {
                Operand::Value(value) => values[value].map_or(Operand::Unknown, Operand::Value),
                Operand::Slot(slot, size) => slots[slot].map_or(Operand::Unknown, |slot| Operand::Slot(slot, size)),
                held => held,
            };
            named.recipe.iter_mut().flat_map(|(_, args)| args).for_each(|arg| arg.0 += first_name);
            self.names.push(named);
        }
        let renaming = |own: Option<RenamingId>| own.map(|id| RenamingId(id.0 + first_renaming)).or(call.renaming);
        for Renaming { earlier, pairs, first_name: own } in std::mem::take(&mut other.renamings.items) {
            self.renamings.push(Renaming { earlier: renaming(earlier), pairs, first_name: own + first_name });
        }
        let is_shown = call.location != MdId::NONE && caller.origin.debug != MdId::NONE;
        for mut instance in std::mem::take(&mut other.instances) {
            instance.first_site += first_site;
            instance.first_name += first_name;
            instance.call = Some(instance.call.map_or(call.site, |site| site + first_site));
            for location in &mut instance.locations {
                *location = location.present().filter(|_| is_shown).map_or(MdId::NONE, &mut inlined);
            }
            self.instances.push(instance);
        }
        let mut points = Map::default();
        for value in callee.instructions() {
            let own = callee[value].origin.debug;
            let Some((copy, point)) = values[value].zip(other.point(own)) else { continue };
            // The inliner has given the copy its location.
            let location = caller[copy].origin.debug;
            let location = self.point(location).map_or(location, |call| call.location);
            let point = Point { location, site: point.site + first_site, renaming: renaming(point.renaming) };
            caller[copy].origin.debug = *points.entry(own).or_insert_with(|| self.add_point(point));
        }
    }
}
