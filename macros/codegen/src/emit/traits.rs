//! The masks and flags that the placer reads.

use opsmith_types::DeviceType;
use proc_macro2::{Literal, TokenStream};
use quote::quote;
use syn::Ident;
use syn::ext::IdentExt;

use crate::model::{Definition, Flag, Op};

pub(super) fn traits(op: &Op) -> TokenStream {
    let (signature, traits) = (&op.signature, &op.signature.traits);
    let forwards = traits.has(Flag::Forwards);
    let (has_code, runs_anywhere) = match &op.definition {
        Definition::General(general) => {
            let works_on_tensors = forwards || general.run.is_some();
            (works_on_tensors || general.cpu.is_some(), works_on_tensors)
        }
        Definition::Body(_) => (true, true),
    };
    let has_cuda = matches!(&op.definition, Definition::General(general) if general.cuda.is_some());
    let dtypes = [(DeviceType::Cpu, true), (DeviceType::Gpu, runs_anywhere)].map(|(device, by_default)| {
        let is_listed = traits.devices.as_ref().map_or(by_default, |(_, listed)| listed.contains(&device));
        let serves = (has_code && is_listed) || (has_cuda && device == DeviceType::Gpu);
        mask(op.dtypes.iter().filter(|_| serves).map(|&dtype| dtype as usize))
    });
    let prefers = match traits.prefers {
        Some((DeviceType::Gpu, _)) => quote!(Some(__rt::Backend::Gpu)),
        Some(_) => quote!(Some(__rt::Backend::Cpu)),
        None => quote!(None),
    };
    let on_host = |names: Vec<Ident>| {
        let is_listed = |name: &Ident| traits.host_memory.iter().any(|(listed, _)| name.unraw() == listed);
        mask(names.iter().enumerate().filter(|(_, name)| is_listed(name)).map(|(index, _)| index))
    };
    let host_inputs = on_host(signature.inputs().map(|(name, _)| name.clone()).collect());
    let host_outputs = on_host(signature.output_names());
    let creates_resource = signature.outputs.iter().any(|port| port.is_resource());
    let stateful = traits.has(Flag::Stateful)
        || creates_resource
        || signature.inputs().any(|(_, port)| port.is_resource());
    let pinnable = !stateful && !traits.has(Flag::Unpinnable);
    let [exempt, metadata_only, commutative] =
        [Flag::ColocationExempt, Flag::MetadataOnly, Flag::Commutative].map(|flag| traits.has(flag));
    quote! {
        __rt::Traits {
            dtypes: [#(#dtypes),*],
            prefers: ::core::option::Option::#prefers,
            host_inputs: #host_inputs,
            host_outputs: #host_outputs,
            stateful: #stateful,
            creates_resource: #creates_resource,
            pinnable: #pinnable,
            colocation_exempt: #exempt,
            forwards: #forwards,
            metadata_only: #metadata_only,
            commutative: #commutative,
        }
    }
}

fn mask(positions: impl Iterator<Item = usize>) -> Literal {
    let bits = positions.fold(0u32, |mask, position| mask | 1 << position);
    format!("{bits:#b}").parse().expect("a binary number is a literal")
}
