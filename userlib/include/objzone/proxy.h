/* SPDX-License-Identifier: MIT */
/*
 * Proxies: flat copies of a host's state, which it brings up to date only when a
 * front wants them. The data follows the proxy at once, anywhere in an object:
 *
 *	struct unit_view { struct oz_proxy proxy; struct unit_data data; };
 *
 *	host:	oz_proxy_mark(&view->proxy);
 *	front:	oz_proxy_read(port, &view->proxy, &copy, sizeof(copy), 1000);
 *
 * A refresh may be queued long after its caller has given up. It passes over a proxy whose
 * object has been freed by then.
 */
#ifndef OBJZONE_PROXY_H
#define OBJZONE_PROXY_H

#include <objzone/call.h>
#include <objzone/sync.h>

OZ_BEGIN_

/* A copy that races with the host is thrown away, which ThreadSanitizer cannot tell. */
#if defined(__has_feature) && !defined(__SANITIZE_THREAD__)
#if __has_feature(thread_sanitizer)
#define OZ_HAS_TSAN_
#endif
#endif
#ifdef OZ_MAY_RACE_
/* The library has its own way. */
#elif defined(__SANITIZE_THREAD__) || defined(OZ_HAS_TSAN_)
void AnnotateIgnoreReadsBegin(const char *file, int line);
void AnnotateIgnoreReadsEnd(const char *file, int line);
#define OZ_MAY_RACE_(read) (AnnotateIgnoreReadsBegin("", 0), (read), AnnotateIgnoreReadsEnd("", 0))
#else
#define OZ_MAY_RACE_(read) read
#endif

/* It is dirty while the two counters differ, and while they are 0, as in a new one. */
struct oz_proxy {
	OZ_MSVC_ALIGN_(16) oz_lock_word_ changes;
	oz_lock_word_ stamp;	/* @changes as of the data; odd while that is being written */
	struct oz_mutex writer;
	uint32_t reserved;	/* the library's */
} OZ_ATTRIBUTE_((__aligned__(16)));	/* so that no padding comes before the data */

/* The op of a request that the host hands to oz_proxy_answer(). */
#define OZ_OP_REFRESH OZ_OP_LIBRARY

/**
 * oz_proxy_fetch() - have the host refresh a proxy, and copy its data
 * @port: the host's port
 * @proxy: the proxy
 * @copy: the result
 * @size: of the data
 * @timeout_ms: the longest to wait
 *
 * Return: as oz_proxy_refresh().
 */
OZ_API int oz_proxy_fetch(struct oz_port *port, const struct oz_proxy *proxy, void *copy,
			  size_t size, int timeout_ms);

/* Microsoft's compiler lacks the built-in functions of the next three, so it calls the library's copies. */
#ifdef OZ_MSVC_
void oz_proxy_mark(struct oz_proxy *proxy);
int oz_proxy_peek(const struct oz_proxy *proxy, void *copy, size_t size);
int oz_proxy_read(struct oz_port *port, const struct oz_proxy *proxy, void *copy, size_t size, int timeout_ms);
#else

/**
 * oz_proxy_mark() - say that the state behind a proxy has changed
 * @proxy: the proxy. Mark it after the change.
 *
 * The thread that next fills the proxy sees all that this one wrote before the mark.
 */
OZ_INLINE void oz_proxy_mark(struct oz_proxy *proxy)
{
	__atomic_fetch_add(OZ_BITS_OF_(proxy->changes), 2, __ATOMIC_RELEASE);
}

/**
 * oz_proxy_peek() - copy a proxy's data if it is clean, with no system call
 * @proxy: the proxy; a read-only client may use this
 * @copy: the result, which is garbage if the proxy is dirty
 * @size: of the data
 *
 * Return: 1 if it was clean, or 0.
 */
OZ_INLINE int oz_proxy_peek(const struct oz_proxy *proxy, void *copy, size_t size)
{
	/* The acquire pairs with the host's last store of the stamp, and the fence with its first. */
	uint32_t changes = __atomic_load_n(OZ_BITS_OF_(proxy->changes), __ATOMIC_RELAXED);

	if (__atomic_load_n(OZ_BITS_OF_(proxy->stamp), __ATOMIC_ACQUIRE) != changes || !changes)
		return 0;
	OZ_MAY_RACE_(__builtin_memcpy(copy, (const char *)proxy + sizeof(*proxy), size));
	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	return __atomic_load_n(OZ_BITS_OF_(proxy->stamp), __ATOMIC_RELAXED) == changes;
}

/**
 * oz_proxy_read() - oz_proxy_peek(), or else oz_proxy_fetch()
 * @port: the host's port
 * @proxy: the proxy
 * @copy: the result: never torn, and with every change that was marked before this call
 * @size: of the data
 * @timeout_ms: the longest to wait. To never wait, use oz_proxy_peek() and oz_proxy_post().
 *
 * Return: as oz_proxy_refresh().
 */
OZ_INLINE int oz_proxy_read(struct oz_port *port, const struct oz_proxy *proxy, void *copy,
			    size_t size, int timeout_ms)
{
	if (__builtin_expect(oz_proxy_peek(proxy, copy, size), 1))
		return 0;
	return oz_proxy_fetch(port, proxy, copy, size, timeout_ms);
}

#endif

/**
 * oz_proxy_refresh() - have the host refresh many proxies, in at most one call
 * @port: the host's port
 * @proxies: their handles. Clean ones are not sent.
 * @count: how many there are
 * @timeout_ms: the longest to wait
 *
 * Return: 0, or -1 with the errors of oz_call(), or the errno of the host's @fill.
 */
OZ_API int oz_proxy_refresh(struct oz_port *port, const oz_handle *proxies, size_t count,
			    int timeout_ms);

/**
 * oz_proxy_post() - start oz_proxy_refresh(), to be ended as for oz_call_post()
 * @port: the host's port
 * @proxies: their handles. Those that the host cannot fill stay dirty.
 * @count: how many there are
 * @timeout_ms: the longest to wait for room in the queue
 *
 * Return: the call, whose reply is of no use, or 0 with the errors of oz_call_post().
 */
OZ_API oz_call_id oz_proxy_post(struct oz_port *port, const oz_handle *proxies, size_t count,
				int timeout_ms);

/**
 * oz_proxy_answer() - in the host, carry out and answer an OZ_OP_REFRESH
 * @port: the port
 * @call: from oz_call_receive()
 * @request: likewise
 * @fill: writes all the data that follows a dirty proxy. It returns 0, or -1 with
 *	errno set, which leaves the proxy dirty. Two never run on one proxy at once,
 *	but it must itself keep the host's writers off the state that it reads.
 * @arg: its last argument
 *
 * Return: as oz_call_reply().
 */
OZ_API int oz_proxy_answer(struct oz_port *port, oz_call_id call, const struct oz_message *request,
			   int (*fill)(struct oz_proxy *proxy, void *arg), void *arg);

OZ_END_

#endif /* OBJZONE_PROXY_H */
