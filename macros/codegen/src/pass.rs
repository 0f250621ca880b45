//! The model of a `#[pass]`.

use syn::ext::IdentExt;
use syn::{Expr, Ident, LitStr, ReturnType};

use crate::model::AttributeType;

pub(crate) struct Pass {
    pub function: Ident,
    pub output: ReturnType,
    pub name: LitStr,
    pub alias: Option<LitStr>,
    pub docs: Vec<Expr>,
    pub stage: Stage,
    pub phase: i32,
    pub options: Vec<PassOption>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stage {
    Function,
    PrePlacement,
    PostPlacement,
    PostRewrite,
    PostPartition,
    Manual,
}

impl Stage {
    pub const ALL: [Self; 6] = [
        Self::Function,
        Self::PrePlacement,
        Self::PostPlacement,
        Self::PostRewrite,
        Self::PostPartition,
        Self::Manual,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Function => "function",
            Self::PrePlacement => "pre_placement",
            Self::PostPlacement => "post_placement",
            Self::PostRewrite => "post_rewrite",
            Self::PostPartition => "post_partition",
            Self::Manual => "manual",
        }
    }

    /// The type that its passes take.
    pub fn context(self) -> &'static str {
        if self == Self::PostPartition { "PartitionContext" } else { "PassContext" }
    }
}

pub(crate) struct PassOption {
    pub parameter: Ident,
    pub docs: Vec<Expr>,
    pub ty: OptionType,
    pub default: Option<Expr>,
}

impl PassOption {
    /// What a pipeline calls it.
    pub fn name(&self) -> String {
        self.parameter.unraw().to_string().trim_start_matches('_').replace('_', "-")
    }
}

#[derive(Clone, Copy)]
pub(crate) struct OptionType {
    pub item: Item,
    pub is_list: bool,
}

/// The type of an option, or of each item of a list.
#[derive(Clone, Copy)]
pub(crate) enum Item {
    /// A number or a `bool`.
    Plain(AttributeType),
    Text,
    Device,
}

impl OptionType {
    pub fn name(self) -> String {
        let item = match self.item {
            Item::Plain(plain) => plain.name(),
            Item::Text => "String",
            Item::Device => "DeviceSpec",
        };
        if self.is_list { format!("Vec<{item}>") } else { item.to_owned() }
    }
}
