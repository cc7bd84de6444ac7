//! Starting a server's threads, with the matches that its last run left.

use std::collections::BTreeMap;
use std::fs::{self, File, TryLockError};
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use super::builder::{ServerBuilder, StartError};
use super::clerk::Clerk;
use super::courier::Courier;
use super::delivery::{Copies, Delivery};
use super::lobby::{self, Lobby};
use super::net::Mailbox;
use super::releases::{Depot, Follower};
use super::shared::{Shared, Trouble};
use super::tables::{self, RoomThread, Scribe};
use super::threads::Threads;
use super::{Inner, Running, Server};
use crate::journal::{Journal, Recovery};
use crate::os;
use crate::package::Store;
use crate::rooms::{Rooms, Transcript};
use crate::storage::Storage;
use crate::{Module, Registry};

const LOOK_PERIOD: Duration = Duration::from_millis(500);
/// The last server's lock can outlast it for a moment, in a child that it had just forked.
const LOCK_PATIENCE: Duration = Duration::from_secs(1);

pub(super) fn start(settings: ServerBuilder) -> Result<Server, StartError> {
    let ServerBuilder { games, data, threads: count, .. } = &settings;
    let lock = lock(data)?;
    let storage = match settings.storage.clone() {
        Some(storage) => storage,
        #[cfg(feature = "sqlite")]
        None => Arc::new(crate::storage::SqliteStorage::open(data.join("xworld.db"))?),
        #[cfg(not(feature = "sqlite"))]
        None => Err(crate::storage::StorageError::new(
            "there is none: give one, or turn on the `sqlite` feature",
        ))?,
    };
    let has_courier = settings.result_handler.is_some();
    if has_courier {
        storage.undelivered(0, 1)?;
    }
    let journal_dir = data.join("journal");
    let in_journal = |cause| StartError::Data { path: journal_dir.clone(), cause };
    let (journal, mut recovery) = Journal::open(&journal_dir).map_err(in_journal)?;
    let journal = Arc::new(journal);
    let registry = Registry::with_options(settings.trusted.clone(), settings.workers.clone());
    let store = Store::new(games).sparing(settings.limits.free_disk_bytes);
    let mut follower = Follower::new(store.clone(), registry.clone());
    let live = recover(&mut recovery, &follower, &*storage, has_courier);
    let news = follower.scan();
    let live = live?.settle(&registry, &*storage)?;

    let shared = Arc::new(Shared::new(registry, &settings, &storage.secret(crate::random()?)?));
    let mut threads = Threads::new(shared.failed.clone());
    let clerk = Clerk::start(
        storage.clone(),
        journal.clone(),
        settings.retention.clone(),
        shared.clone(),
        &mut threads,
    )?;
    let mailboxes = (0..count.get()).map(|_| Mailbox::new()).collect::<io::Result<Vec<_>>>()?;
    let room_threads: Vec<_> = mailboxes.iter().map(|mailbox| mailbox.address.clone()).collect();
    let mailbox = Mailbox::new()?;
    let lobby_address = mailbox.address.clone();
    let mut lobby = Lobby::new(lobby::Parts {
        shared: shared.clone(),
        mailbox,
        clerk: clerk.clone(),
        threads: room_threads.clone(),
        seed: crate::random()?,
    })?;

    let mut engines = Vec::new();
    for mailbox in mailboxes {
        engines.push((
            Rooms::new(mailbox.poll.registry().try_clone()?, tables::PACE),
            Vec::new(),
            mailbox,
        ));
    }
    for ((transcript, module), thread) in live.into_iter().zip((0..count.get()).cycle()) {
        let (rooms, restored, _) = &mut engines[thread];
        let room = rooms.restore(transcript, module.clone(), shared.now_us());
        lobby.expect(rooms.header(room), rooms.standing(room), &module, thread);
        restored.push(room);
    }
    let segments = engines.iter().map(|(rooms, ..)| journal.begin(&rooms.carry_over()));
    let segments = segments.collect::<io::Result<Vec<_>>>().map_err(in_journal)?;
    journal
        .retire(&recovery.segments, segments.iter().map(|segment| segment.file()))
        .map_err(in_journal)?;

    // From here on, a failure drops `running`, which stops the threads that have started.
    let (stop_watching, stopped) = channel();
    let mut running = Running {
        shared: shared.clone(),
        lobby: lobby_address.clone(),
        room_threads: room_threads.clone(),
        threads: Some(threads),
        stop_watching: Some(stop_watching),
        _lock: lock.try_clone()?,
    };
    let threads = running.threads.as_mut().expect("set just above");
    for (index, ((rooms, restored, mailbox), segment)) in
        engines.into_iter().zip(segments).enumerate()
    {
        let (writings, given) = channel();
        let scribe = Scribe {
            journal: journal.clone(),
            segment,
            shared: shared.clone(),
            thread: index,
            answer_to: mailbox.address.clone(),
        };
        threads.spawn("xworld-journal", move || scribe.run(&given))?;
        let (shared, lobby, clerk) = (shared.clone(), lobby_address.clone(), clerk.clone());
        let thread = RoomThread::new(tables::Parts {
            index,
            shared,
            mailbox,
            rooms,
            restored,
            lobby,
            clerk,
            scribe: writings,
        })?;
        threads.spawn("xworld-rooms", move || thread.run())?;
    }
    news.into_iter().for_each(|mail| lobby_address.send(mail));
    threads.spawn("xworld-lobby", move || lobby.run())?;
    if let Some(handler) = settings.result_handler.clone() {
        let courier = Courier::new(shared.clone(), storage.clone(), handler);
        threads.spawn("xworld-courier", move || {
            let runtime = tokio::runtime::Builder::new_current_thread()
                .enable_all()
                .build()
                .expect("a runtime starts");
            runtime.block_on(courier.run());
            // A webhook's call may be hanging, and will be made again.
            runtime.shutdown_background();
        })?;
    }
    check_disk(&lock, &shared);
    let (registry, copies) = (&shared.registry, Copies::new(data.join("downloads")));
    let delivery = Delivery::new(
        store.clone(),
        storage.clone(),
        registry.clone(),
        copies,
        settings.cdn.clone(),
    );
    let watched = Arc::new(Depot::new(store, registry.clone(), follower, lobby_address.clone()));
    let (depot, checked) = (Arc::downgrade(&watched), shared.clone());
    threads.spawn("xworld-watcher", move || watch(&watched, &lock, &checked, &stopped))?;
    Ok(Server(Arc::new(Inner {
        shared,
        lobby: lobby_address,
        room_threads,
        storage,
        depot,
        delivery,
        refused: Default::default(),
        admin_token: settings.admin_token.clone(),
        running: Some(running).into(),
    })))
}

fn lock(data: &Path) -> Result<File, StartError> {
    let failed = |cause| StartError::Data { path: data.into(), cause };
    let mut folder = fs::DirBuilder::new();
    // It holds secrets: rooms' seeds and hidden state, and the key to guests' tokens.
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut folder, 0o700);
    folder.recursive(true).create(data).map_err(failed)?;
    let file = File::create(data.join("lock")).map_err(failed)?;
    let started = Instant::now();
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::WouldBlock) if started.elapsed() < LOCK_PATIENCE => {
                std::thread::sleep(Duration::from_millis(10));
            }
            Err(TryLockError::WouldBlock) => return Err(StartError::DataInUse(data.into())),
            Err(TryLockError::Error(cause)) => return Err(failed(cause)),
        }
    }
}

/// The unfinished matches in a journal.
#[derive(Default)]
struct Unfinished {
    /// Oldest first, so that a player who is in two is expected in the later.
    live: Vec<(Transcript, Module)>,
    faulted: Vec<Transcript>,
    /// With the reason that their version did not load.
    stranded: Vec<(Transcript, String)>,
}

fn recover(
    recovery: &mut Recovery,
    follower: &Follower,
    storage: &dyn Storage,
    has_courier: bool,
) -> Result<Unfinished, StartError> {
    for (file, bytes) in &recovery.damage {
        tracing::error!(file = %file.display(), bytes, "part of the journal is damaged");
    }
    let mut transcripts = Vec::new();
    for mut transcript in recovery.take_matches() {
        transcript.header.terms.deliver |= has_courier;
        if storage.result(&transcript.header.match_id)?.is_none() {
            transcripts.push(transcript);
        }
    }
    recovery.forget_finished_chapters(&transcripts);
    storage.commit(&recovery.chapters, &[])?;
    transcripts.sort_by_key(|transcript| transcript.header.started_at_ms);

    let (mut unfinished, mut modules) = (Unfinished::default(), BTreeMap::new());
    for transcript in transcripts {
        if transcript.fault.is_some() {
            unfinished.faulted.push(transcript);
            continue;
        }
        let (game, version) = (&transcript.header.game_id, transcript.header.version);
        let open = || {
            follower
                .open(game, version)
                .map_err(|error| format!("`{game}` version {version}: {error}"))
        };
        match modules.entry((game.clone(), version)).or_insert_with(open) {
            Ok(module) if module.package().digest() == transcript.header.digest => {
                unfinished.live.push((transcript, module.clone()))
            }
            Ok(module) => unfinished
                .stranded
                .push((transcript, format!("{module:?} has been replaced by other files"))),
            Err(cause) => unfinished.stranded.push((transcript, cause.clone())),
        }
    }
    Ok(unfinished)
}

impl Unfinished {
    /// Stores an aborted result for each match that cannot go on, and gives the others.
    fn settle(
        self,
        registry: &Registry,
        storage: &dyn Storage,
    ) -> Result<Vec<(Transcript, Module)>, StartError> {
        let Unfinished { live, mut faulted, stranded } = self;
        if let Some((_, cause)) = stranded.first().filter(|_| registry.games().is_empty()) {
            return Err(StartError::NoGames { matches: stranded.len(), cause: cause.clone() });
        }
        for (mut transcript, cause) in stranded {
            tracing::error!(
                room = transcript.header.match_id,
                ?cause,
                "a match's version does not load"
            );
            transcript.fault =
                Some("the match's version of the game is no longer on the server".into());
            faulted.push(transcript);
        }
        for Transcript { header, fault, .. } in &faulted {
            tracing::warn!(game = header.game_id, room = header.match_id, reason = ?fault.as_deref().unwrap_or_default(), "a match was aborted");
        }
        storage.commit(
            &[],
            &faulted.iter().map(|transcript| transcript.finish(None)).collect::<Vec<_>>(),
        )?;
        if !live.is_empty() {
            tracing::info!(matches = live.len(), "restoring matches");
        }
        Ok(live)
    }
}

fn watch(depot: &Depot, on_disk: &File, shared: &Shared, stopped: &Receiver<()>) {
    while stopped.recv_timeout(LOOK_PERIOD) == Err(RecvTimeoutError::Timeout) {
        depot.refresh();
        check_disk(on_disk, shared);
    }
}

fn check_disk(on_disk: &File, shared: &Shared) {
    let is_low = os::free_bytes(on_disk).is_ok_and(|free| free < shared.limits.free_disk_bytes);
    shared.set_trouble(Trouble::DiskNearlyFull, is_low.then(|| "the server's disk is full".into()));
}
