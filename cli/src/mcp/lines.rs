//! JSON-RPC as lines. `rmcp` reads them. They are written here, so that a large text can go out as the gate escaped it:
//! to decode a file and escape it again would take as long as the whole pipeline does to read it.

use super::MESSAGE_BYTES_MAX;
use super::backlog::Backlog;
use rmcp::RoleServer;
use rmcp::model::{ClientJsonRpcMessage, ContentBlock, JsonRpcMessage, MetaObject, ServerJsonRpcMessage, ServerResult};
use rmcp::transport::Transport;
use rmcp::transport::async_rw::AsyncRwTransport;
use std::io;
use std::sync::Arc;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader, DuplexStream};
use tokio::sync::Mutex;
use tokio::task::JoinHandle;

/// In a block's `_meta`, it says that the text is a JSON string. No client sees it.
const ESCAPED: &str = "pawl/escaped";
/// What such a block leaves behind. Quotes within a string are escaped, so only a block can match.
const EMPTY_TEXT: &str = r#""text":"""#;
const COMPLAINT_BYTES: usize = 4 << 10;

pub type Input = Box<dyn AsyncRead + Send + Unpin>;
pub type Output = Box<dyn AsyncWrite + Send + Unpin>;

/// A block for the JSON string `text`. Only [`Lines`] can send it, and only as a result's last.
pub fn escaped_text(text: &str) -> ContentBlock {
    let mark = MetaObject([(ESCAPED.to_owned(), true.into())].into_iter().collect());
    ContentBlock::Text(rmcp::model::TextContent::new(text).with_meta(mark))
}

fn take_escaped_text(message: &mut ServerJsonRpcMessage) -> Option<String> {
    let JsonRpcMessage::Response(response) = message else { return None };
    let ServerResult::CallToolResult(result) = &mut response.result else { return None };
    let ContentBlock::Text(block) = result.content.last_mut()? else { return None };
    block.meta.take_if(|meta| meta.0.contains_key(ESCAPED)).map(|_| std::mem::take(&mut block.text))
}

pub struct Lines {
    reader: AsyncRwTransport<RoleServer, Input, DuplexStream>,
    /// Passes on the reader's own answers to lines that are no request.
    complaints: JoinHandle<io::Result<()>>,
    output: Arc<Mutex<Output>>,
    backlog: Backlog,
}

impl Lines {
    pub fn new(input: Input, output: Output, backlog: Backlog) -> Self {
        let ((near, far), output) = (tokio::io::duplex(COMPLAINT_BYTES), Arc::new(Mutex::new(output)));
        let (mut lines, shared) = (BufReader::new(far).lines(), output.clone());
        let complaints = tokio::spawn(async move {
            while let Some(line) = lines.next_line().await? {
                write(&shared, &[&(line + "\n")]).await?;
            }
            Ok(())
        });
        Self {
            reader: AsyncRwTransport::new(input, near).with_max_line_length(MESSAGE_BYTES_MAX),
            complaints,
            output,
            backlog,
        }
    }
}

/// Writes the parts of one line, with nothing between them.
async fn write(output: &Mutex<Output>, parts: &[&str]) -> io::Result<()> {
    let mut output = output.lock().await;
    for part in parts {
        output.write_all(part.as_bytes()).await?;
    }
    output.flush().await
}

impl Transport<RoleServer> for Lines {
    type Error = io::Error;

    fn send(&mut self, mut message: ServerJsonRpcMessage) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let output = self.output.clone();
        let escaped = take_escaped_text(&mut message);
        let line = serde_json::to_string(&message);
        let unsent = self.backlog.add(line.iter().chain(&escaped).map(String::len).sum());
        // A task of its own, so that a send that is given up leaves no half of a line.
        let sent = async move {
            let (line, _unsent) = (line? + "\n", unsent);
            match escaped.and_then(|text| Some((text, line.rsplit_once(EMPTY_TEXT)?))) {
                Some((text, (head, tail))) => write(&output, &[&format!(r#"{head}"text":"#), &text, tail]).await,
                None => write(&output, &[&line]).await,
            }
        };
        async { tokio::spawn(sent).await? }
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        self.backlog.room().await;
        self.reader.receive().await
    }

    async fn close(&mut self) -> io::Result<()> {
        self.reader.close().await?;
        (&mut self.complaints).await?
    }
}
