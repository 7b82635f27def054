/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The protocol of one block's header word, for Spin. Two clients allocate, free
 * (rightly or not), flush, reclaim and give in any order, and the first can die between
 * any two steps. Each BREAK_ macro removes one rule; model_test.sh expects
 * Spin to find a violation for each.
 */
#define OPERATIONS	4
#define MORTAL		1

#define INVALID		0
#define LIVE		1
#define CACHED		2
#define HELD		3
#define WORD(state, owner, serial)	((state) << 6 | (owner) << 4 | (serial))
#define STATE(word)	((word) >> 6)
#define OWNER(word)	((word) >> 4 & 3)
#define SERIAL(word)	((word) & 15)

byte word;
bool in_map;
bool locked;
byte next_serial = 1;
bool in_bin[3];
/* The anchor's, which is 0 once a reclaim has begun. */
bool generation = true;
bool has_reclaimed;
bool in_ioctl[3];
bool killed[3];
bool marked_dead[3];

/* Whether the mortal client's sweep will come to this block's region. */
bool in_sweep;

/* What the block really is. The code never reads this, except to assert. */
mtype = { FREE_SPACE, IN_A_BIN, IN_HAND, OBJECT };
mtype truth = FREE_SPACE;

inline lock()
{
	atomic { !locked -> locked = true; in_ioctl[me] = true }
}

inline unlock()
{
	atomic { locked = false; in_ioctl[me] = false; seen = 0 }
}

inline become(before, after)
{
	assert(truth == before);
	truth = after
}

inline mark(who)
{
	in_sweep = (in_sweep || who == MORTAL)
}

inline refill()
{
	lock();
	if
	:: !in_map && generation ->
		mark(me);
#ifndef BREAK_HEADER_BEFORE_MAP
		word = WORD(CACHED, me, 0);
#endif
		atomic { in_map = true; in_bin[me] = true; become(FREE_SPACE, IN_A_BIN) }
	:: else
	fi;
	unlock();
#ifdef BREAK_HEADER_BEFORE_MAP
	word = (in_bin[me] -> WORD(CACHED, me, 0) : word)
#endif
}

/* The block may have been reclaimed. As in a 32-bit process, the serial is stored before the state. */
inline alloc_from_bin(owner)
{
	atomic { in_bin[me] = false; seen = word }
	if
#ifdef BREAK_ALLOC_SWAPS
	:: atomic { seen == WORD(CACHED, me, 0) -> word = WORD(HELD, me, 0); become(IN_A_BIN, IN_HAND) }
#else
	:: atomic { word == WORD(CACHED, me, 0) -> word = WORD(HELD, me, 0); become(IN_A_BIN, IN_HAND) }
#endif
		atomic { word = word & 240 | next_serial; next_serial++ }
		atomic { word = WORD(LIVE, owner, SERIAL(word)); become(IN_HAND, OBJECT) }
	:: word != WORD(CACHED, me, 0)
	fi;
	seen = 0
}

inline release(before)
{
	atomic {
		if
		:: word == seen ->
#ifndef BREAK_WORD_BEFORE_MAP
			word = INVALID;
#endif
			become(before, FREE_SPACE)
		:: else -> seen = 0
		fi
	}
	in_map = (in_map && !seen)
}

inline flush()
{
	lock();
	seen = word;
	if
	:: in_map && seen == WORD(CACHED, me, 0) -> release(IN_A_BIN)
	:: else
	fi;
	in_bin[me] = false;
	unlock()
}

/* MARK is one step here, since nothing else that it does concerns the block. */
inline free_to_bin()
{
#ifndef BREAK_MARK_BEFORE_SWAP
	mark(me);
#endif
	seen = word;
	if
	:: STATE(seen) == LIVE && in_map ->
		atomic {
			if
#ifdef BREAK_FREE_SWAPS
			:: true ->
#else
			:: word == seen ->
#endif
				word = WORD(CACHED, me, 0);
				become(OBJECT, IN_A_BIN)
			:: else -> seen = 0
			fi
		}
#ifdef BREAK_MARK_BEFORE_SWAP
		mark(me);
#endif
		in_bin[me] = (seen || in_bin[me]);
#ifndef BREAK_FREE_READS_GENERATION
		if
		:: seen && !generation -> flush()
		:: else
		fi
#endif
	:: else
	fi;
	seen = 0
}

inline free_by_ioctl()
{
	lock();
	seen = word;
	if
	:: in_map && STATE(seen) == LIVE -> release(OBJECT)
#ifdef BREAK_FREE_REFUSES_HELD
	:: in_map && STATE(seen) == HELD -> release(IN_HAND)
#endif
	:: else
	fi;
	unlock()
}

inline reclaim()
{
	lock();
	generation = false;
	seen = word;
	if
	:: in_map && STATE(seen) == CACHED -> release(IN_A_BIN)
	:: else
	fi;
	has_reclaimed = true;
	unlock()
}

inline give(recipient)
{
#ifndef BREAK_GIVE_IS_AN_IOCTL
	lock();
#endif
	seen = word;
	if
	:: in_map && STATE(seen) == LIVE && (!OWNER(seen) || OWNER(seen) == me) &&
	   !marked_dead[recipient] ->
#ifndef BREAK_GIVE_MARKS
		mark(recipient);
#endif
		word = (word == seen -> WORD(LIVE, recipient, SERIAL(seen)) : word)
	:: else
	fi;
#ifndef BREAK_GIVE_IS_AN_IOCTL
	unlock()
#endif
}

#ifdef BREAK_ANCHOR
proctype client(byte me)
#else
proctype client(byte me) provided (!killed[me] || in_ioctl[me])
#endif
{
	byte seen, done;

	for (done : 1 .. OPERATIONS) {
		if
		:: !in_bin[me] -> refill()
		:: in_bin[me] -> alloc_from_bin(0)
		:: in_bin[me] -> alloc_from_bin(me)
		:: in_bin[me] -> flush()
		:: reclaim()
		:: free_to_bin()
		:: free_by_ioctl()
		:: give(0)
		:: give(3 - me)
		fi
	}
}

proctype sweeper()
{
	byte seen, me = 0;

	killed[MORTAL] = true;
	!in_ioctl[MORTAL];
#ifndef BREAK_DEAD_BEFORE_SWEEP
	lock();
	marked_dead[MORTAL] = true;
	unlock();
#endif
	lock();
	seen = (in_sweep -> word : INVALID);
	if
	:: in_map && STATE(seen) == LIVE && OWNER(seen) == MORTAL -> release(OBJECT)
	:: in_map && STATE(seen) == CACHED && OWNER(seen) == MORTAL -> release(IN_A_BIN)
	:: in_map && STATE(seen) == HELD && OWNER(seen) == MORTAL -> release(IN_HAND)
	:: else
	fi;
	unlock();
	lock();
	marked_dead[MORTAL] = true;
	unlock()
}

init
{
	atomic { run client(1); run client(2); run sweeper() }

	/* When all has stopped, nothing has leaked. */
	timeout;
	assert(!locked);
	assert(in_map == (truth != FREE_SPACE));
	assert(truth != OBJECT || (STATE(word) == LIVE && OWNER(word) != MORTAL));
	assert(truth != IN_HAND);
	/* No cache keeps a block from whoever has asked for all of them. */
	assert(truth != IN_A_BIN || !has_reclaimed);
	assert(truth != IN_A_BIN || (word == WORD(CACHED, 2, 0) && in_bin[2]))
}
