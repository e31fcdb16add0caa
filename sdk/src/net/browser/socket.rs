//! A browser's WebSocket as a stream of bytes.

use std::sync::Arc;

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, DuplexStream},
    sync::{mpsc, oneshot},
};
use wasm_bindgen::{JsCast, JsValue, closure::Closure};
use web_sys::{BinaryType, MessageEvent, WebSocket, js_sys::Uint8Array};

use crate::{net::channel::Meter, runtime::spawn};

const MESSAGE_BYTES: usize = 64 << 10;
/// A browser keeps from a page why a connection has failed.
const REFUSED: &str = "the WebSocket did not open; the relay is out of reach, or does not allow \
                       this page's origin";

/// HTTP/2's flow control bounds what waits in either direction, since a WebSocket has none.
pub(super) async fn open(url: String, meter: Arc<Meter>) -> Result<DuplexStream, String> {
    let (sender, opened) = oneshot::channel();
    // The browser's objects stay on this one task, so that no other future has to hold them.
    spawn(async move {
        let (ours, theirs) = tokio::io::duplex(4 * MESSAGE_BYTES);
        let mut sender = sender;
        let socket = tokio::select! {
            socket = Socket::open(&url) => socket,
            () = sender.closed() => return,
        };
        if let Some(socket) = socket
            && sender.send(theirs).is_ok()
        {
            socket.relay(ours, &meter).await;
        }
    });
    opened.await.map_err(|_| REFUSED.into())
}

struct Socket {
    socket: WebSocket,
    /// The bytes of each message, with none for the opening. `None` is the end.
    events: mpsc::UnboundedReceiver<Option<Vec<u8>>>,
    _listener: Closure<dyn Fn(web_sys::Event)>,
}

impl Socket {
    async fn open(url: &str) -> Option<Self> {
        let socket = WebSocket::new_with_str(url, sheaf_proto::WEBSOCKET_PROTOCOL).ok()?;
        socket.set_binary_type(BinaryType::Arraybuffer);
        let (sender, events) = mpsc::unbounded_channel();
        let listener = Closure::<dyn Fn(_)>::new(move |event: web_sys::Event| {
            let data = event.dyn_ref().map(MessageEvent::data);
            let bytes = match data.filter(JsValue::is_object) {
                Some(data) => Some(Uint8Array::new(&data).to_vec()),
                None => (event.type_() == "open").then(Vec::new),
            };
            // It fails only once nobody reads any more.
            let _ = sender.send(bytes);
        });
        let function = Some(listener.as_ref().unchecked_ref());
        socket.set_onopen(function);
        socket.set_onmessage(function);
        socket.set_onclose(function);
        let mut this = Self {
            socket,
            events,
            _listener: listener,
        };
        this.events.recv().await?.map(|_| this)
    }

    /// Copies in both directions until either ends.
    async fn relay(mut self, stream: DuplexStream, meter: &Meter) {
        let (mut reader, mut writer) = tokio::io::split(stream);
        let down = async {
            while let Some(Some(bytes)) = self.events.recv().await
                && writer.write_all(&bytes).await.is_ok()
            {
                meter.count_received(bytes.len());
            }
        };
        let up = async {
            let mut buffer = vec![0; MESSAGE_BYTES];
            while let Ok(len @ 1..) = reader.read(&mut buffer).await
                && self.socket.send_with_u8_array(&buffer[..len]).is_ok()
            {
                meter.count_sent(len);
            }
        };
        tokio::select! {
            () = down => {}
            () = up => {}
        }
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        self.socket.set_onopen(None);
        self.socket.set_onmessage(None);
        self.socket.set_onclose(None);
        // It fails only for a wrong status code, and none is given.
        let _ = self.socket.close();
    }
}
