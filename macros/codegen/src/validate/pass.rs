//! Checks the names of a pass, and the types and defaults of its options.

use syn::{Expr, ExprLit, Lit, LitStr, Type};

use crate::model::AttributeType;
use crate::pass::{Item, OptionType, Pass, Stage};
use crate::report::Report;
use crate::syntax::{attribute_type, bare, simple_name, wrapped};

/// The words that pipeline text has a meaning of its own for.
const RESERVED: [&str; 5] = ["default", "place", "partition", "module", "func"];

pub(crate) fn pass(pass: &Pass, report: &mut Report) {
    [&pass.name].into_iter().chain(&pass.alias).for_each(|text| name(text, report));
    if let Some(alias) = pass.alias.as_ref().filter(|alias| alias.value() == pass.name.value()) {
        report.on(alias, "the alias is the name itself; remove it");
    }
    for (index, option) in pass.options.iter().enumerate() {
        if pass.options[..index].iter().any(|earlier| earlier.name() == option.name()) {
            report.on(&option.parameter, format!("two options are called `{}`; rename one", option.name()));
        }
        match option.default.as_ref().map(bare) {
            None if pass.stage == Stage::Manual => {}
            None => report.on(
                &option.parameter,
                "the default pipeline gives no options; write `#[option(default = ..)]`, or `stage = manual`",
            ),
            Some(Expr::Array(list)) if option.ty.is_list => {
                list.elems.iter().for_each(|item| default(option.ty.item, item, report));
            }
            Some(other) if option.ty.is_list => {
                report.on(other, "the default of a list is in square brackets, as in `[]` or `[a, b]`");
            }
            Some(value) => default(option.ty.item, value, report),
        }
    }
}

fn name(text: &LitStr, report: &mut Report) {
    let name = text.value();
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || matches!(c, '-' | '_');
    if !name.starts_with(|c: char| c.is_ascii_lowercase()) || !name.chars().all(is_plain) {
        report
            .on(text, "a pass's name has lower-case letters, digits, `-` and `_`, and starts with a letter");
    } else if RESERVED.contains(&name.as_str()) {
        report.on(text, format!("`{name}` means something else in a pipeline; choose another name"));
    }
}

fn default(item: Item, value: &Expr, report: &mut Report) {
    match (item, bare(value)) {
        (Item::Plain(ty), _) => super::default::check(ty, value, report),
        (Item::Text, _) => super::default::check(AttributeType::Text, value, report),
        (Item::Device, Expr::Lit(ExprLit { lit: Lit::Str(text), .. })) => {
            super::device(&text.value(), text.span(), report);
        }
        (Item::Device, _) => report.on(value, "expected a device name in quotes, as in `\"cpu\"`"),
    }
}

pub(crate) fn option_type(ty: &Type, report: &mut Report) -> Option<OptionType> {
    let list = wrapped(ty, "Vec");
    let item = list.unwrap_or(ty);
    let item = match (simple_name(item), attribute_type(item)) {
        (Some(name), _) if name == "String" => Item::Text,
        (Some(name), _) if name == "DeviceSpec" => Item::Device,
        (_, Some(plain)) if plain.held_as().is_some() => Item::Plain(plain),
        _ => {
            let types =
                "`bool`, an integer, `f32`, `f64`, `String`, `DeviceSpec`, or a `Vec` of one of those";
            report.on(ty, format!("an option cannot have this type; use {types}"));
            return None;
        }
    };
    Some(OptionType { item, is_list: list.is_some() })
}
