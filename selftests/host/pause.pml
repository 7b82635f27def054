/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The pause, for Spin. Two threads change a pair of numbers under one mutex while a third copies
 * them. The first can die between any two steps, and the pauser can die or stop. A thread may end
 * the pause at any time, as it does when that stalls. Each BREAK_ macro removes one rule;
 * model_test.sh expects Spin to find a violation for each.
 */
#define THREADS		2
#define MORTAL		1

/* The zone. The numbers are equal, unless a thread is changing them or has died doing so. */
byte word;
byte first, second;

/* The lock table, by client. */
bool is_paused;
bool is_listed[THREADS + 1];
byte releases[THREADS + 1];

bool is_dead[THREADS + 1];
bool is_done[THREADS + 1];

inline pass_gate()
{
	if
	:: !is_paused
#ifndef BREAK_ENDING_A_STALLED_PAUSE
	:: is_paused -> is_paused = false
#endif
	fi
}

inline lock()
{
	do
	:: (!word || is_dead[word]) ->
		pass_gate();
#ifndef BREAK_LISTING_BEFORE_THE_SWAP
		is_listed[me] = true;
#endif
		atomic {
			has_lock = (!word || is_dead[word]);
			word = (has_lock -> me : word)
		};
		is_listed[me] = has_lock;
		if
		:: has_lock -> break
		:: else
		fi
	od
}

inline unlock()
{
#ifndef BREAK_COUNTING_RELEASES
	releases[me]++;
#endif
#ifdef BREAK_UNLISTING_AFTER_THE_RELEASE
	is_listed[me] = false;
#endif
	word = 0;
	is_listed[me] = false
}

proctype trader(byte me) provided (!is_dead[me])
{
	bool has_lock;

	lock();
	first = me;
	/* This also mends what a dead holder has left. */
	second = me;
	unlock();
	is_done[me] = true
}

/* Whether the client lists the lock and holds it. That a pauser also waits for tries only saves time. */
inline read_entry(client, entry)
{
	entry = is_listed[client];
	entry = (entry && word == client)
}

inline first_look(client)
{
#ifdef BREAK_FIRST_LOOK_COUNTS_FIRST
	read_entry(client, entries[client]);
	counts[client] = releases[client];
#else
	counts[client] = releases[client];
	read_entry(client, entries[client]);
#endif
#ifndef BREAK_WAITING_FOR_HOLDERS
	is_whole = is_whole && (!entries[client] || is_dead[client])
#endif
}

inline last_look(client)
{
#ifdef BREAK_LAST_LOOK_COUNTS_LAST
	is_whole = is_whole && counts[client] == releases[client];
#endif
	read_entry(client, seen);
#ifndef BREAK_COMPARING_ENTRIES
	is_whole = is_whole && seen == entries[client];
#endif
#ifndef BREAK_LAST_LOOK_COUNTS_LAST
	is_whole = is_whole && counts[client] == releases[client];
#endif
	seen = 0
}

/* It writes nothing but the pause, so to the others a death or a stop at any step leaves that set. */
proctype pauser()
{
	byte counts[THREADS + 1], entries[THREADS + 1], seen;
	byte copied_first, copied_word, copied_second;
	bool is_whole = true;

	is_paused = true;
	first_look(1);
	first_look(2);
	if
	:: is_whole ->
		copied_first = first;
		copied_word = word;
		copied_second = second;
		last_look(1);
		last_look(2)
	:: else
	fi;
	d_step {
		/* Half a change comes with the word of a dead holder, and only a death leaves a word. */
		assert(!is_whole || copied_first == copied_second || copied_word);
		assert(!is_whole || !copied_word || is_dead[copied_word])
	};
	if
	:: is_paused = false
	:: skip
	fi
}

proctype killer()
{
	is_dead[MORTAL] = true
}

init {
	atomic {
		run trader(1);
		run trader(2);
		run killer();
		run pauser()
	};
	/* Once nothing can move, no live thread is still waiting. */
	timeout;
	assert((is_done[1] || is_dead[1]) && is_done[2])
}
