//! This module holds the `#[spider]` and `#[component]` attributes. Plugins use them through `wasmcrawl_sdk`.

use proc_macro::TokenStream;
use proc_macro2::TokenStream as Tokens;
use quote::quote;
use syn::{Error, FnArg, ImplItem, ImplItemFn, ItemImpl, Type, parse_macro_input};

/// Makes an `impl Spider for …` block the plugin's spider.
///
/// Each method in the block that takes `&Response` or `&Failure` and then `&mut Output` is a
/// callback or an errback. `Self::its_name` is then a value that a request can name, so a wrong
/// name or a wrong type of state does not compile. `self.its_name(…)` still calls it.
#[proc_macro_attribute]
pub fn spider(_: TokenStream, block: TokenStream) -> TokenStream {
    expand(parse_macro_input!(block as ItemImpl)).unwrap_or_else(Error::into_compile_error).into()
}

/// Makes an `impl Component for …` block the plugin's component.
#[proc_macro_attribute]
pub fn component(_: TokenStream, block: TokenStream) -> TokenStream {
    let block = parse_macro_input!(block as ItemImpl);
    let (component, hooked) = (&block.self_ty, hooked(&block));
    let expanded = quote! {
        #block
        #hooked

        const _: () = {
            type __Plugin = ::wasmcrawl_sdk::__private::ComponentPlugin<#component>;
            ::wasmcrawl_sdk::__private::bindings::__export_plugin!(__Plugin with_types_in ::wasmcrawl_sdk::__private::bindings);
        };
    };
    expanded.into()
}

/// The host calls only the hooks that the block has, so the others cost nothing.
fn hooked(block: &ItemImpl) -> Tokens {
    let methods = block
        .items
        .iter()
        .filter_map(|item| if let ImplItem::Fn(method) = item { Some(method.sig.ident.to_string()) } else { None });
    let hooks =
        methods.filter(|name| !["init", "start", "rules", "sitemap_rules", "settings"].contains(&name.as_str()));
    let plugin = &block.self_ty;
    quote!(impl ::wasmcrawl_sdk::__private::Hooked for #plugin { const HOOKS: &[&str] = &[#(#hooks),*]; })
}

struct Handler {
    method: ImplItemFn,
    is_errback: bool,
    state: Option<Type>,
}

fn refers_to(argument: Option<&&Type>, name: &str) -> bool {
    let Some(Type::Reference(reference)) = argument else { return false };
    matches!(&*reference.elem, Type::Path(path) if path.path.segments.last().is_some_and(|last| last.ident == name))
}

fn handler(method: &ImplItemFn) -> Result<Option<Handler>, Error> {
    let types: Vec<&Type> = (method.sig.inputs.iter())
        .filter_map(|argument| match argument {
            FnArg::Typed(typed) => Some(&*typed.ty),
            FnArg::Receiver(_) => None,
        })
        .collect();
    let is_errback = refers_to(types.first(), "Failure");
    if !is_errback && !refers_to(types.first(), "Response") {
        return Ok(None);
    }
    if method.sig.receiver().is_none() || !refers_to(types.get(1), "Output") || types.len() > 3 {
        let shape = "a callback takes `&mut self`, `&Response`, `&mut Output` and at most one value of state; \
                     helpers go in an `impl` block of their own";
        return Err(Error::new_spanned(&method.sig, shape));
    }
    Ok(Some(Handler { method: method.clone(), is_errback, state: types.get(2).map(|state| (*state).clone()) }))
}

fn expand(mut block: ItemImpl) -> Result<Tokens, Error> {
    let mut handlers = Vec::new();
    let spider = block.self_ty.clone();
    for item in std::mem::take(&mut block.items) {
        match if let ImplItem::Fn(method) = &item { handler(method)? } else { None } {
            Some(handler) => handlers.push(handler),
            None => block.items.push(item),
        }
    }

    let names: Vec<String> = handlers.iter().map(|handler| handler.method.sig.ident.to_string()).collect();
    let methods = handlers.iter().map(|handler| &handler.method);
    let declarations = handlers.iter().map(declaration);
    let constants = handlers.iter().map(constant);
    let arms = handlers.iter().map(arm);
    let hooked = hooked(&block);
    Ok(quote! {
        #block
        #hooked

        // An inherent constant and a trait's method may share a name: a path finds the constant,
        // and a method call finds the method.
        trait __Handlers { #(#declarations)* }

        impl __Handlers for #spider { #(#methods)* }

        #[allow(non_upper_case_globals, dead_code)]
        impl #spider { #(#constants)* }

        impl ::wasmcrawl_sdk::__private::Dispatch for #spider {
            const HANDLERS: &[&str] = &[#(#names),*];

            fn dispatch(
                &mut self,
                name: &str,
                state: &str,
                event: ::wasmcrawl_sdk::__private::Event<'_>,
                out: &mut ::wasmcrawl_sdk::Output,
            ) -> ::core::option::Option<::wasmcrawl_sdk::Result<()>> {
                match (name, event) {
                    #(#arms)*
                    _ => ::core::option::Option::None,
                }
            }
        }

        const _: () = {
            type __Plugin = ::wasmcrawl_sdk::__private::Plugin<#spider>;
            ::wasmcrawl_sdk::__private::bindings::__export_plugin!(__Plugin with_types_in ::wasmcrawl_sdk::__private::bindings);
            ::wasmcrawl_sdk::__private::spider::__export_spider!(__Plugin with_types_in ::wasmcrawl_sdk::__private::spider);
        };
    })
}

/// A trait's declaration may not hold patterns such as `(id, name): (u64, String)`.
fn declaration(handler: &Handler) -> Tokens {
    let mut signature = handler.method.sig.clone();
    for argument in &mut signature.inputs {
        if let FnArg::Typed(typed) = argument {
            *typed.pat = syn::parse_quote!(_);
        }
    }
    quote!(#signature;)
}

fn constant(handler: &Handler) -> Tokens {
    let name = &handler.method.sig.ident;
    let text = name.to_string();
    let kind = if handler.is_errback { quote!(::wasmcrawl_sdk::Errback) } else { quote!(::wasmcrawl_sdk::Callback) };
    let needs = handler.state.as_ref().map(|state| quote!(<::wasmcrawl_sdk::Needs<#state>>));
    quote!(const #name: #kind #needs = #kind::__named(#text);)
}

fn arm(handler: &Handler) -> Tokens {
    let name = &handler.method.sig.ident;
    let text = name.to_string();
    let variant = if handler.is_errback { quote!(Failure) } else { quote!(Response) };
    let call = match handler.state {
        Some(_) => {
            quote!(::wasmcrawl_sdk::__private::state(state).and_then(|state| __Handlers::#name(self, event, out, state)))
        }
        None => quote!(__Handlers::#name(self, event, out)),
    };
    quote!((#text, ::wasmcrawl_sdk::__private::Event::#variant(event)) => ::core::option::Option::Some(#call),)
}
