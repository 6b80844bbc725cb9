//! Named tensors.

use std::collections::BTreeMap;

use candle_core::{Error, Result, Tensor, Var};

#[derive(Clone, Default)]
pub struct Params(BTreeMap<String, Tensor>);

impl Params {
    pub fn insert(&mut self, name: impl Into<String>, tensor: Tensor) {
        self.0.insert(name.into(), tensor);
    }

    pub fn find(&self, name: &str) -> Option<&Tensor> {
        self.0.get(name)
    }

    pub fn get(&self, name: &str) -> Result<&Tensor> {
        self.find(name).ok_or_else(|| Error::msg(format!("the model has no tensor {name}")))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &Tensor)> {
        self.0.iter().map(|(name, tensor)| (name.as_str(), tensor))
    }

    pub fn map(&self, mut change: impl FnMut(&Tensor) -> Result<Tensor>) -> Result<Self> {
        self.0.iter().map(|(name, tensor)| Ok((name.clone(), change(tensor)?))).collect::<Result<_>>().map(Self)
    }

    /// A copy that further training leaves alone.
    pub fn snapshot(&self) -> Result<Self> {
        self.map(|tensor| tensor.detach().copy())
    }

    /// Turns the `chosen` tensors into variables for an optimiser, and returns those.
    pub fn train(&mut self, chosen: impl Fn(&str) -> bool) -> Result<Vec<Var>> {
        let variable = |(_, tensor): (_, &mut Tensor)| {
            let variable = Var::from_tensor(tensor)?;
            *tensor = variable.as_tensor().clone();
            Ok(variable)
        };
        self.0.iter_mut().filter(|(name, _)| chosen(name)).map(variable).collect()
    }
}
