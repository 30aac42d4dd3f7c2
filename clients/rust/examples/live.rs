//! Checks beyond the conformance scenario, against `RECALLD_ADDRESS`. `CUT_ONCE_ADDRESS` is a proxy
//! to the same server that cuts one connection after 4 MB.

use std::env;
use std::time::Duration;

use futures_util::stream;
use recalld::v1::*;
use recalld::{Client, Code, Error, PersistentMemory, Result};
use uuid::Uuid;

#[tokio::main]
async fn main() -> Result<()> {
    let client = Client::builder().build()?;
    let in_new_org = || client.with_org_id(Uuid::new_v4());
    tokio::spawn(writers_interleave(in_new_org())).await.unwrap()?;
    tokio::spawn(a_cut_export_is_imported_whole(in_new_org())).await.unwrap()?;
    limits_have_their_codes(in_new_org()).await
}

fn session() -> Session {
    Session::new("u1", "s1")
}

fn said(text: &str) -> [Entry; 1] {
    [Entry::message("user", text)]
}

fn contents(memory: &PersistentMemory) -> Vec<&str> {
    memory.messages().map(|message| &*message.content).collect()
}

async fn writers_interleave(client: Client) -> Result<()> {
    let mut mine = PersistentMemory::new(&client, session())?;
    let mut theirs = PersistentMemory::windowed(&client, session(), 0)?;
    mine.hydrate().await?;
    mine.push_turn_with_id("t1", said("a")).await?;
    mine.refresh().await?;
    theirs.push_turn(said("b")).await?;
    mine.push_turn(said("c")).await?;
    mine.push_turn_with_id("t1", said("a")).await?;
    let taken = mine.push_turn_with_id("t1", said("other")).await.unwrap_err();
    assert_eq!(taken.reason(), Some(ErrorReason::TurnIdTaken));
    mine.hydrate().await?;
    assert_eq!((contents(&mine), theirs.len()), (vec!["a", "c"], 0));
    mine.refresh().await?;
    assert_eq!(contents(&mine), ["a", "b", "c"]);
    assert_eq!(mine.turns()[1].invocation_id, theirs.invocation_id());
    theirs.clear_store().await?;
    theirs.push_turn(said("d")).await?;
    mine.refresh().await?;
    assert_eq!(contents(&mine), ["d"]);
    Ok(())
}

async fn a_cut_export_is_imported_whole(client: Client) -> Result<()> {
    let payload_json = format!("\"{}\"", "x".repeat(900_000));
    let messages = vec![Entry { payload_json, ..Entry::message("user", "large") }; 6];
    client
        .ingest(IngestRequest { session: Some(session()), messages, ..Default::default() })
        .await?;
    let store = client.get_or_create_default_store(Default::default()).await?.store;
    let source = Client::builder()
        .address(env::var("CUT_ONCE_ADDRESS").expect("CUT_ONCE_ADDRESS is set"))
        .org_id(store.unwrap_or_default().org_id)
        .build()?;
    let everything = ExportRequest { whole_org: true, ..Default::default() };
    let target = client.with_org_id(Uuid::new_v4());
    let reply = target.import_records(|| source.export_records(everything.clone())).await?;
    assert_eq!(reply.imported.unwrap_or_default().messages, 6);

    let unreadable =
        || stream::iter([Err::<_, Box<dyn std::error::Error + Send + Sync>>("eof".into())]);
    assert_eq!(target.import_records(unreadable).await.unwrap_err().to_string(), "eof");
    Ok(())
}

async fn limits_have_their_codes(client: Client) -> Result<()> {
    let code = |outcome: Result<GetServerInfoResponse>| outcome.as_ref().map_err(Error::code).err();
    let hurried = client.with_timeout(Duration::from_nanos(1));
    assert_eq!(
        code(hurried.get_server_info(Default::default()).await),
        Some(Code::DeadlineExceeded)
    );
    let small = Client::builder().max_message_bytes(20).build()?;
    assert_eq!(
        code(small.get_server_info(Default::default()).await),
        Some(Code::ResourceExhausted)
    );
    let too_large = small.create_store(Default::default()).await.unwrap_err();
    assert_eq!(too_large.code(), Code::ResourceExhausted);
    let request = ListStoresRequest { limit: -1, ..Default::default() };
    let refused = client.list_stores(request).into_vec().await.unwrap_err();
    assert_eq!((refused.code(), &*refused.details()["field"]), (Code::InvalidArgument, "limit"));
    Ok(())
}
