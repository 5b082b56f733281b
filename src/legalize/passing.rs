//! How arguments and results are cut into registers. The choices are LLVM's, so that calls can go both ways.

use std::sync::Arc;

use super::{Legal, Legalizer, layout::Layout, results::MAX_PLAIN_RESULTS};
use crate::Result;
use crate::ir::{Args, Extension, Op, Param, Passing, Setting, Signature, StackLimit, Type, Value};

impl Legal {
    pub(super) fn has_signature(&self, signature: &Signature) -> bool {
        signature.results.len() <= MAX_PLAIN_RESULTS
            && signature.params.iter().chain(&signature.results).all(|param| self.holds(param.ty))
    }
}

/// How a value travels to other code.
#[derive(Clone, Copy)]
enum Passed {
    /// In the registers that hold it.
    Whole,
    /// As a vector with lanes of this wider type. Only their low bits count.
    Widened(Type),
    /// As the start of this longer vector.
    Padded(Type),
    /// As this other vector of the same size.
    Cast(Type),
    Lanes,
}

impl Legalizer<'_, '_> {
    fn passed(&self, ty: Type) -> Passed {
        if !ty.is_vector() {
            return Passed::Whole;
        }
        let lanes = ty.lanes();
        let bits = ty.lane_bits();
        let mut registers = self.legal.types().filter(|other| other.is_vector() && other.is_int());
        if let Some(other) = self.cx.target.passed_as(ty, self.legal.features) {
            if other.bits() == ty.bits() {
                return Passed::Cast(other);
            }
            if other.lanes() == lanes { Passed::Widened(other.lane()) } else { Passed::Padded(other) }
        } else if lanes == 1 {
            Passed::Whole
        } else if ty.is_int() && !matches!(bits, 8 | 16 | 32 | 64) {
            let wider = registers.filter(|other| other.lanes() == lanes && other.lane_bits() > bits);
            wider.min_by_key(|other| other.bits()).map_or(Passed::Lanes, |register| Passed::Widened(register.lane()))
        } else {
            let rounded = lanes.next_power_of_two();
            let fills_register = registers.any(|other| (other.lanes(), other.lane_bits()) == (rounded, bits));
            if lanes.is_power_of_two() || fills_register { Passed::Whole } else { Passed::Lanes }
        }
    }

    /// The types of the registers that pass a value to other code.
    pub(super) fn passed_types(&self, ty: Type) -> Vec<Type> {
        match self.passed(ty) {
            Passed::Whole => self.register_types(ty),
            Passed::Widened(lane) => self.register_types(ty.with_lane(lane)),
            Passed::Padded(other) | Passed::Cast(other) => self.register_types(other),
            Passed::Lanes => self.register_types(ty.lane()).repeat(ty.lanes() as usize),
        }
    }

    pub(super) fn legal_params(&self, params: &[Param]) -> Vec<Param> {
        let mut legal = Vec::with_capacity(params.len());
        for param in params {
            let types = self.passed_types(param.ty);
            let first = legal.len();
            let extension = if types.len() == 1 && !param.ty.is_vector() { param.extension } else { Extension::None };
            let is_member = matches!(param.passing, Passing::Member { .. });
            let is_cut_array = matches!(param.passing, Passing::Array { .. }) && types.len() > 1;
            let passing = if is_member || is_cut_array { Passing::Value } else { param.passing };
            legal.extend(types.iter().map(|&ty| Param { ty, extension, passing, ..*param }));
            if types.len() > 1 && !param.ty.is_vector() {
                let is_int128 = param.ty == Type::I128 && !is_member;
                legal[first].passing = Passing::Split { pieces: types.len() as u16, is_int128 };
            }
        }
        legal
    }

    pub(super) fn legalize_own_signature(&mut self) -> Result<()> {
        let signature = self.function.signature.clone();
        let results = self.legal_results(&signature);
        // A stack limit names its parameter by an index, which grows with each parameter that is added before it.
        if let Some(limit) = StackLimit::of(self.function)?
            && let Some(before) = signature.params.get(..limit.param)
        {
            let param = usize::from(results.is_none()) + self.legal_params(before).len();
            self.function.settings.set(Setting::StackLimit, &StackLimit { param, ..limit }.to_string());
        }
        self.function.signature = Arc::new(self.legal_signature(&signature, results));
        Ok(())
    }

    /// `results` is what `legal_results` gave. Those in memory get a first parameter that points at them.
    pub(super) fn legal_signature(&self, signature: &Signature, results: Option<Vec<Param>>) -> Signature {
        let mut params = if results.is_none() { vec![Param::struct_return()] } else { Vec::new() };
        let fixed = signature.fixed_params.map_or(signature.params.len(), |count| count as usize);
        params.extend(self.legal_params(&signature.params[..fixed]));
        let fixed_params = signature.fixed_params.map(|_| params.len() as u32);
        params.extend(self.legal_params(&signature.params[fixed..]));
        Signature { conv: signature.conv, params, results: results.unwrap_or_default(), fixed_params }
    }

    /// The registers that pass these values.
    pub(super) fn sent(&mut self, values: &[Value], params: &[Param]) -> Args {
        let mut registers = Args::new();
        for (&value, &Param { ty, extension, .. }) in values.iter().zip(params) {
            let value = match (self.passed(ty), self.layout(ty)) {
                (Passed::Lanes, _) => {
                    for lane in 0..ty.lanes() {
                        let scalar = self.extract(value, lane);
                        registers.extend(self.flatten(scalar));
                    }
                    continue;
                }
                (Passed::Widened(lane), _) => self.convert(Op::SExt, value, lane),
                (Passed::Cast(other), _) => {
                    let bits = self.as_int(value);
                    self.bitcast(bits, other)
                }
                (Passed::Padded(longer), _) => self.slice(value, 0, longer.lanes()),
                (_, Layout::Carried(carrier)) if ty.is_int() && extension != Extension::None => {
                    self.resize(if extension == Extension::Sign { Op::SExt } else { Op::ZExt }, value, carrier)
                }
                _ => value,
            };
            registers.extend(self.flatten(value));
        }
        registers
    }

    /// A value of type `ty`, from the registers that other code has passed it in.
    pub(super) fn received(&mut self, ty: Type, registers: &mut dyn Iterator<Item = Value>) -> Value {
        match self.passed(ty) {
            Passed::Whole => self.unflatten(ty, registers),
            Passed::Widened(lane) => {
                let wide = self.unflatten(ty.with_lane(lane), registers);
                self.op(Op::Trunc, ty, &[wide])
            }
            Passed::Padded(longer) => {
                let long = self.unflatten(longer, registers);
                self.slice(long, 0, ty.lanes())
            }
            Passed::Cast(other) => {
                let bits = self.unflatten(other, registers);
                let bits = self.bitcast(bits, ty.as_int());
                self.int_as(bits, ty)
            }
            Passed::Lanes => {
                let lanes: Vec<Value> = (0..ty.lanes()).map(|_| self.unflatten(ty.lane(), registers)).collect();
                self.build(ty, &lanes)
            }
        }
    }
}
