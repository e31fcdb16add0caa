//! KEMTLS-IBE in place of TLS.

use std::sync::Arc;

use sheaf_kemtls::{Client, Form};

use crate::{Options, net::tls::Secured};

impl Options {
    /// **Experimental.** Reaches the relay over KEMTLS-IBE in this form, and never over TLS.
    ///
    /// The home does not record this, so give it each time that the client is opened.
    #[must_use]
    pub fn kemtls(mut self, form: Form) -> Self {
        self.world.handshake = Arc::new(move |socket, names, verifier| {
            let client = Client::new(form.clone(), verifier);
            Box::pin(async move {
                Ok(Box::new(client.connect(&names.certified, socket).await?) as Box<dyn Secured>)
            })
        });
        self
    }
}
