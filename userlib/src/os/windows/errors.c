// SPDX-License-Identifier: MIT
/* The DLL has Windows's numbers for errors. Zones, keepers and relays have Linux's. */
#include "os/windows/win32.h"

#undef strerror

/* Up to this one, both have the same numbers. */
#define LAST_COMMON	ERANGE
/* Linux's numbers end here. One that Windows has no name for gets OFFSET added. */
#define LAST_OF_LINUX	133
#define OFFSET		200

static const struct error {
	int number;
	int on_linux;
	const char *text;
} errors[] = {
	{ EDEADLK, 35, "It would deadlock" },
	{ ENAMETOOLONG, 36, "The name is too long" },
	{ ENOLCK, 37, "No lock is available" },
	{ ENOSYS, 38, "It is not implemented" },
	{ ENOTEMPTY, 39, "The directory is not empty" },
	{ ELOOP, 40, "Links are nested too deeply" },
	{ ENOMSG, 42, "There is no such message" },
	{ EIDRM, 43, "The identifier was removed" },
	{ ENOSTR, 60, "It is not a stream" },
	{ ENODATA, 61, "There is no data" },
	{ ETIME, 62, "The timer expired" },
	{ ENOSR, 63, "Streams have run out" },
	{ ENOLINK, 67, "The link is broken" },
	{ EPROTO, 71, "The protocol was broken" },
	{ EBADMSG, 74, "The message is bad" },
	{ EOVERFLOW, 75, "The value is too large" },
	{ EILSEQ, 84, "The text is not well encoded" },
	{ EUSERS, 87, "There are too many users" },
	{ ENOTSOCK, 88, "It is not a socket" },
	{ EDESTADDRREQ, 89, "An address is needed" },
	{ EMSGSIZE, 90, "The message is too long" },
	{ EPROTOTYPE, 91, "The type is wrong" },
	{ ENOPROTOOPT, 92, "The protocol has no such option" },
	{ EPROTONOSUPPORT, 93, "The protocol is not supported" },
	{ ENOTSUP, 95, "It is not supported" },
	{ EAFNOSUPPORT, 97, "The address family is not supported" },
	{ EADDRINUSE, 98, "The address is in use" },
	{ EADDRNOTAVAIL, 99, "The address is not available" },
	{ ENETDOWN, 100, "The network is down" },
	{ ENETUNREACH, 101, "The network is unreachable" },
	{ ENETRESET, 102, "The network dropped the connection" },
	{ ECONNABORTED, 103, "The connection was aborted" },
	{ ECONNRESET, 104, "The connection was reset" },
	{ ENOBUFS, 105, "There is no buffer space" },
	{ EISCONN, 106, "It is connected already" },
	{ ENOTCONN, 107, "It is not connected" },
	{ ESHUTDOWN, 108, "It has been shut down" },
	{ ETIMEDOUT, 110, "It timed out" },
	{ ECONNREFUSED, 111, "The connection was refused" },
	{ EHOSTDOWN, 112, "The host is down" },
	{ EHOSTUNREACH, 113, "The host is unreachable" },
	{ EALREADY, 114, "It has been done already" },
	{ EINPROGRESS, 115, "It is in progress" },
	{ ESTALE, 116, "The reference is stale" },
	{ EUCLEAN, 117, "It is damaged" },
	{ EDQUOT, 122, "The quota is used up" },
	{ ENOMEDIUM, 123, "There is no medium" },
	{ EMEDIUMTYPE, 124, "The medium is of the wrong type" },
	{ ECANCELED, 125, "It was cancelled" },
	{ EOWNERDEAD, 130, "The owner died" },
	{ ENOTRECOVERABLE, 131, "The state cannot be recovered" },
	{ ETXTBSY, 26, "The program is being written" },
	/* Linux has one number for these and an earlier one. */
	{ EOPNOTSUPP, 95, "It is not supported" },
	{ EWOULDBLOCK, EAGAIN, "It would block" },
};

#define END_OF_ERRORS (errors + sizeof(errors) / sizeof(*errors))

/* These two take a negative errno, and pass on any other result. */
int oz_os_error_from_linux(int result)
{
	for (const struct error *error = errors; error < END_OF_ERRORS; error++) {
		if (result >= 0 || result == -EAGAIN)
			break;
		if (result == -error->on_linux)
			return -error->number;
	}
	return result < -LAST_COMMON && result >= -LAST_OF_LINUX ? result - OFFSET : result;
}

int oz_os_error_to_linux(int result)
{
	for (const struct error *error = errors; error < END_OF_ERRORS; error++) {
		if (result == -error->number)
			return -error->on_linux;
	}
	return result < -LAST_COMMON - OFFSET && result >= -LAST_OF_LINUX - OFFSET ? result + OFFSET : result;
}

const char *oz_os_strerror(int number)
{
	for (const struct error *error = errors; error < END_OF_ERRORS; error++) {
		if (number == error->number)
			return error->text;
	}
	return strerror(number);
}

/* GetLastError() as a negative errno. */
int oz_win32_error(void)
{
	switch (GetLastError()) {
	case ERROR_FILE_NOT_FOUND:
	case ERROR_PATH_NOT_FOUND:
	case ERROR_INVALID_DRIVE:
		return -ENOENT;
	case ERROR_ACCESS_DENIED:
		return -EACCES;
	case ERROR_WRITE_PROTECT:
		return -EROFS;
	case ERROR_SHARING_VIOLATION:
	case ERROR_LOCK_VIOLATION:
		return -EBUSY;
	case ERROR_FILE_EXISTS:
	case ERROR_ALREADY_EXISTS:
		return -EEXIST;
	case ERROR_NOT_ENOUGH_MEMORY:
	case ERROR_OUTOFMEMORY:
	case ERROR_COMMITMENT_LIMIT:
		return -ENOMEM;
	case ERROR_TOO_MANY_OPEN_FILES:
		return -EMFILE;
	case ERROR_DISK_FULL:
	case ERROR_HANDLE_DISK_FULL:
		return -ENOSPC;
	case ERROR_FILENAME_EXCED_RANGE:
		return -ENAMETOOLONG;
	case ERROR_DIRECTORY:
		return -ENOTDIR;
	case ERROR_INVALID_NAME:
	case ERROR_BAD_PATHNAME:
	case ERROR_INVALID_PARAMETER:
		return -EINVAL;
	default:
		return -EIO;
	}
}
