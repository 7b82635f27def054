// SPDX-License-Identifier: MIT
/*
 * Replacing a file so that a crash leaves either the old one or the new. It needs no relay, so
 * that a zone can be saved when that has been killed.
 *
 * The new file has a temporary name beside the old. Its writer keeps others from deleting it,
 * so the next save to that path can tell a leftover, and removes it.
 */
#include "os/windows/win32.h"

static int refuse(struct oz_os_replacement *file, int error, const char *cause)
{
	file->cause = cause;
	return error;
}

static int create_temporary(struct oz_os_replacement *file)
{
	unsigned int number = 0;
	HANDLE handle;
	int ret;

	do {
		wchar_t suffix[32], *path;

		swprintf(suffix, ARRAYSIZE(suffix), L".objzone-%u.tmp", number);
		path = oz_path_join(file->place.path, suffix);
		if (!path)
			return -ENOMEM;
		handle = CreateFileW(path, GENERIC_WRITE | DELETE, 0, NULL, CREATE_NEW, 0, NULL);
		ret = handle == INVALID_HANDLE_VALUE ? oz_win32_error() : 0;
		number += ret == -EEXIST && !DeleteFileW(path);
		free(path);
	} while (ret == -EEXIST);
	if (ret)
		return refuse(file, ret, ret == -ENOENT ? "its directory does not exist" : NULL);
	file->fd = oz_descriptor_add(handle, NULL, 0);
	return MIN(file->fd, 0);
}

/* Whether or not this works, oz_os_replace_end() has to follow. */
int oz_os_replace_begin(struct oz_os_replacement *file, const char *path)
{
	wchar_t *wide = oz_path_widen(path);
	DWORD attributes;

	/* The working directory may change while the save is written. */
	*file = (struct oz_os_replacement){ .fd = -1, .place.path = wide && *wide ? _wfullpath(NULL, wide, 0) : NULL };
	free(wide);
	if (!*path)
		return refuse(file, -ENOENT, "that names no file");
	if (!file->place.path)
		return -errno;
	if (oz_path_is_directory(file->place.path) || file->place.path[wcslen(file->place.path) - 1] == '\\')
		return refuse(file, -EISDIR, "that names no file");
	attributes = GetFileAttributesW(file->place.path);
	if (attributes != INVALID_FILE_ATTRIBUTES && attributes & FILE_ATTRIBUTE_READONLY)
		return -EACCES;
	return create_temporary(file);
}

static int rename_to(HANDLE handle, const wchar_t *path)
{
	size_t length = wcslen(path) * sizeof(*path);
	FILE_RENAME_INFO *rename = calloc(1, sizeof(*rename) + length);
	int ret;

	if (!rename)
		return -ENOMEM;
	rename->ReplaceIfExists = TRUE;
	rename->FileNameLength = (DWORD)length;
	memcpy((char *)rename + offsetof(FILE_RENAME_INFO, FileName), path, length);
	ret = SetFileInformationByHandle(handle, FileRenameInfo, rename, (DWORD)(sizeof(*rename) + length)) ?
	      0 : oz_win32_error();
	free(rename);
	return ret;
}

/* Only under Wine does this work, and only there is it needed. */
static void sync_directory_of(wchar_t *path)
{
	HANDLE directory;

	wcsrchr(path, '\\')[1] = '\0';
	directory = CreateFileW(path, GENERIC_WRITE, SHARE_ALL, NULL, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS, NULL);
	if (directory != INVALID_HANDLE_VALUE) {
		FlushFileBuffers(directory);
		CloseHandle(directory);
	}
}

int oz_os_replace_commit(struct oz_os_replacement *file, uint64_t size)
{
	HANDLE handle = oz_descriptor_at(file->fd)->file;
	int ret = FlushFileBuffers(handle) ? rename_to(handle, file->place.path) : oz_win32_error();

	(void)size;
	if (ret)
		return refuse(file, ret, ret == -EACCES ? "the old file is open, or may not be replaced" : NULL);
	oz_os_close(file->fd);
	file->fd = -1;
	sync_directory_of(file->place.path);
	return 0;
}

/* This removes a new file that was not committed. */
void oz_os_replace_end(struct oz_os_replacement *file)
{
	FILE_DISPOSITION_INFO disposition = { TRUE };

	if (file->fd >= 0)
		SetFileInformationByHandle(oz_descriptor_at(file->fd)->file, FileDispositionInfo, &disposition,
					   sizeof(disposition));
	oz_os_close(file->fd);
	free(file->place.path);
}
