//! The model: each resource that operators edit is a register with one history, kept by the database of its home.
//!
//! - Only an operator changes a register, and only from the value that the operator read.
//! - A write that was acknowledged is in the history, and no later read is from before it.
//! - Whoever holds a copy, be it another site's database or a proxy, only moves forward through the history.

use std::collections::{BTreeMap, BTreeSet};

use ursa_model::Str;

/// The serial number of a write. `None` once deleted.
pub type Value = Option<u32>;

pub const FIRST: Value = Some(0);

#[derive(Default)]
pub struct Model {
    registers: BTreeMap<Str, Register>,
    serial: u32,
}

struct Register {
    home: &'static str,
    history: Vec<Value>,
    /// From what, to what.
    attempts: BTreeSet<(Value, Value)>,
    /// The place in the history of the latest acknowledged write.
    acknowledged: usize,
    /// The earliest place that each holder of a copy can have reached.
    holders: BTreeMap<Str, usize>,
    /// The same for each proxy when it last restarted.
    before_restart: BTreeMap<Str, usize>,
}

impl Model {
    pub fn add(&mut self, name: Str, home: &'static str) {
        let (attempts, acknowledged, holders, before_restart) = Default::default();
        self.registers
            .insert(name, Register { home, history: vec![FIRST], attempts, acknowledged, holders, before_restart });
    }

    pub fn latest(&self, name: &str) -> Value {
        self.registers[name].history.last().copied().flatten()
    }

    /// Where a read that starts now must be at, or after.
    pub fn floor(&self, name: &str) -> usize {
        self.registers[name].acknowledged
    }

    pub fn read(&self, name: &str, floor: usize, value: Value) -> Result<(), String> {
        let allowed = self.since(name, floor);
        let stale = || format!("an acknowledged write was lost: {name} was read as {value:?}, not one of {allowed:?}");
        allowed.contains(&value).then_some(()).ok_or_else(stale)
    }

    /// Returns the value to write over `old`.
    pub fn attempt(&mut self, name: &str, old: Value, delete: bool) -> Value {
        self.serial += 1;
        let new = (!delete).then_some(self.serial);
        self.registers.entry(name.into()).and_modify(|register| _ = register.attempts.insert((old, new)));
        new
    }

    /// Returns the write's place in the history.
    pub fn acknowledged(&mut self, name: &str, old: Value, new: Value) -> Result<usize, String> {
        let register = self.register(name)?;
        let step = register.history.windows(2).position(|step| step == [old, new]);
        let lost = || format!("an acknowledged write was lost: {name} never went from {old:?} to {new:?}");
        let place = step.ok_or_else(lost)? + 1;
        register.acknowledged = register.acknowledged.max(place);
        Ok(place)
    }

    /// The value at `place`, and all later ones.
    pub fn since(&self, name: &str, place: usize) -> &[Value] {
        &self.registers[name].history[place..]
    }

    /// The database of `site` has committed `value`.
    pub fn stored(&mut self, site: &str, name: &str, value: Value) -> Result<(), String> {
        let (latest, register) = (self.latest(name), self.register(name)?);
        if register.home != site {
            return self.holds(site, name, value);
        }
        if value != latest {
            if !register.attempts.remove(&(latest, value)) {
                return Err(format!(
                    "a write was lost: {name} went from {latest:?} to {value:?}, which nobody asked for"
                ));
            }
            register.history.push(value);
        }
        Ok(())
    }

    pub fn holds(&mut self, holder: &str, name: &str, value: Value) -> Result<(), String> {
        let Register { history, holders, .. } = self.register(name)?;
        let place = holders.entry(holder.into()).or_default();
        let older =
            || format!("{holder} went back: its {name} is {value:?} after {:?}, of {history:?}", history[*place]);
        *place += history[*place..].iter().position(|each| *each == value).ok_or_else(older)?;
        Ok(())
    }

    /// A proxy that restarts has nothing to go back from.
    pub fn forget(&mut self, holder: &str) {
        for Register { holders, before_restart, .. } in self.registers.values_mut() {
            before_restart.extend(holders.remove_entry(holder));
        }
    }

    pub fn had_before_restart(&self, holder: &str, name: &str, place: usize) -> bool {
        self.registers[name].before_restart.get(holder).is_some_and(|reached| *reached >= place)
    }

    fn register(&mut self, name: &str) -> Result<&mut Register, String> {
        self.registers.get_mut(name).ok_or_else(|| format!("nobody wrote {name}"))
    }
}
