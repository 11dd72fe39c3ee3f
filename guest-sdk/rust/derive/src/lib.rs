//! `#[derive(Row)]`, which mrhost-sdk exports and documents.

use proc_macro2::TokenStream;
use quote::quote;
use syn::ext::IdentExt;
use syn::{Data, DeriveInput, Error, Field, Fields, LitStr, Result, parse_quote};

#[proc_macro_derive(Row, attributes(mrhost))]
pub fn derive_row(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    let input = syn::parse_macro_input!(input as DeriveInput);
    row(&input).unwrap_or_else(Error::into_compile_error).into()
}

fn row(input: &DeriveInput) -> Result<TokenStream> {
    let name = &input.ident;
    let fields = match &input.data {
        Data::Struct(data) if matches!(data.fields, Fields::Named(_)) => &data.fields,
        _ => &Fields::Unit,
    };
    if fields.is_empty() {
        let message = "Row can be derived only for a struct with named fields";
        return Err(Error::new_spanned(name, message));
    }
    let mut columns = Vec::new();
    for field in fields {
        let column = column_name(field)?;
        if columns.contains(&column) {
            let message = format!("two fields are named `{column}`");
            return Err(Error::new_spanned(field, message));
        }
        columns.push(column);
    }
    let (members, count) = (Vec::from_iter(fields.members()), fields.len());
    let types = Vec::from_iter(fields.iter().map(|field| &field.ty));
    let indexes = Vec::from_iter(0..count);
    let sdk = quote!(::mrhost_sdk::field);

    // The start of an impl of `bound`, which the struct's type parameters must have too.
    let header = |mut generics: syn::Generics, bound: TokenStream| {
        for parameter in generics.type_params_mut() {
            parameter.bounds.push(parse_quote!(#bound));
        }
        let (parameters, _, clauses) = generics.split_for_impl();
        let (_, arguments, _) = input.generics.split_for_impl();
        quote!(#[automatically_derived] impl #parameters #bound for #name #arguments #clauses)
    };
    let declared = header(input.generics.clone(), quote!(#sdk::Field));
    let writable = header(input.generics.clone(), quote!(#sdk::Writable));

    let mut generics = input.generics.clone();
    if generics.lifetimes().next().is_none() {
        generics.params.insert(0, parse_quote!('batch));
    }
    let batch = generics.lifetimes().next().map(|it| it.lifetime.clone());
    // As conditions, so that a struct with a field such as a slice can still be written.
    let clauses = &mut generics.make_where_clause().predicates;
    for field in &types {
        clauses.push(parse_quote!(#field: #sdk::Readable<#batch>));
    }
    let readable = header(generics, quote!(#sdk::Readable<#batch>));

    Ok(quote! {
        #declared {
            const TYPE: #sdk::Type =
                #sdk::Type::of_struct(&[#(#columns),*], &[#(<#types as #sdk::Field>::TYPE),*]);
        }

        #writable {
            #[inline]
            fn put(&self, slots: &mut #sdk::Slots, row: usize) -> bool {
                let fields = &mut slots.children[..#count];
                #(#sdk::Writable::put(&self.#members, &mut fields[#indexes], row))|*
            }
        }

        #readable {
            #[inline]
            fn get_present(
                column: &#batch #sdk::Column<#batch>,
                row: usize,
            ) -> ::mrhost_sdk::Result<Self> {
                let fields = &column.children[..#count];
                ::core::result::Result::Ok(Self {
                    #(#members: #sdk::Readable::get(&fields[#indexes], row)?),*
                })
            }
        }
    })
}

/// The field's own name, or what `#[mrhost(rename = "...")]` gives.
fn column_name(field: &Field) -> Result<String> {
    let mut name = String::from_iter(field.ident.iter().map(|it| it.unraw().to_string()));
    for attribute in field.attrs.iter().filter(|it| it.path().is_ident("mrhost")) {
        attribute.parse_nested_meta(|entry| {
            if !entry.path.is_ident("rename") {
                return Err(entry.error(r#"expected `rename = "name"`"#));
            }
            name = entry.value()?.parse::<LitStr>()?.value();
            Ok(())
        })?;
    }
    Ok(name)
}
