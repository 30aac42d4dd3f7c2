//! Remembers a preference, stores a turn, and assembles the context for a model call.

use recalld::v1::{
    AssembleContextRequest, Entry, Memory, MemoryKind, RecallRequest, RememberRequest, Scope,
    Session,
};
use recalld::{Client, PersistentMemory};

#[tokio::main]
async fn main() -> recalld::Result<()> {
    let client = Client::builder().app_name("travel").build()?;

    let memory = Memory {
        content: "Prefers aisle seats".into(),
        kind: MemoryKind::Preference.into(),
        ..Default::default()
    };
    let scope = Some(Scope::user("u1"));
    let remember =
        RememberRequest { scope: scope.clone(), memory: Some(memory), ..Default::default() };
    client.remember(remember).await?;

    let recall = RecallRequest { scope, query: "which seat?".into(), ..Default::default() };
    for hit in client.recall(recall).await? {
        println!("{:.2} {}", hit.score, hit.memory.unwrap_or_default().content);
    }

    let session = Session::new("u1", "s1");
    let mut chat = PersistentMemory::windowed(&client, session.clone(), 20)?;
    chat.hydrate().await?;
    chat.push_turn([
        Entry::message("user", "I fly to Lisbon on Friday."),
        Entry::message("assistant", "Shall I book a seat?"),
    ])
    .await?;

    let assemble = AssembleContextRequest {
        session: Some(session),
        query: "Book me a seat".into(),
        max_tokens: 2000,
        ..Default::default()
    };
    println!("{}", client.assemble_context(assemble).await?.text);
    Ok(())
}
