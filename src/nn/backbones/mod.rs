//! The families of encoders, each in one file. `docs/guides/add-a-backbone.md` shows how to add one.

mod architecture;
mod bert;
mod modernbert;
#[cfg(test)]
mod reference;
#[cfg(test)]
mod tests;

use serde::Deserialize;

use self::architecture::Architecture;

/// Defines [`Family`] from lines of the form `Variant: "model_type" => its architecture`.
macro_rules! families {
    ($($variant:ident: $model_type:literal => $architecture:expr,)*) => {
        /// The kind of an encoder, which `model_type` names in its `config.json`.
        #[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
        pub enum Family {
            $(#[serde(rename = $model_type)] $variant,)*
        }

        impl Family {
            #[cfg(test)]
            const ALL: &[(Family, &str)] = &[$((Family::$variant, $model_type)),*];

            pub(super) fn architecture(self) -> &'static dyn Architecture {
                match self {
                    $(Family::$variant => &$architecture,)*
                }
            }
        }
    };
}

families! {
    Bert: "bert" => bert::BERT,
    Roberta: "roberta" => bert::ROBERTA,
    XlmRoberta: "xlm-roberta" => bert::XLM_ROBERTA,
    ModernBert: "modernbert" => modernbert::ModernBert,
}
