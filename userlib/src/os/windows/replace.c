// SPDX-License-Identifier: MIT
/*
 * Replacing a file so that a crash leaves either the old one or the new. It needs no relay, so
 * that a zone can be saved when that has been killed.
 *
 * The new file has a temporary name beside the old. Its writer keeps others from deleting it,
 * so the next save to that path can tell a leftover, and removes it.
 */
#include "os/windows/win32.h"

/* Another save, a load or a virus scanner may have the old file open for a moment. */
#define RENAME_TRIES	100
#define RENAME_PAUSE_MS	10
#define NAME_LENGTH	255
/* Only so much of a name goes into the temporary one, which has to fit in 255 bytes of UTF-8. */
#define STEM_LENGTH	64

static int refuse(struct oz_os_replacement *file, int error, const char *cause)
{
	file->cause = cause;
	return error;
}

static int create_temporary(struct oz_os_replacement *file)
{
	wchar_t *suffix, *path = oz_path_join(file->place.path, L".objzone-4294967295.tmp");
	unsigned int number = 0;
	HANDLE handle;
	int ret;

	if (!path)
		return -ENOMEM;
	file->place.temporary = path;
	suffix = wcsrchr(path, '\\') + 1;
	suffix += MIN(wcslen(file->place.path + (suffix - path)), STEM_LENGTH);
	suffix -= IS_HIGH_SURROGATE(suffix[-1]);
	do {
		swprintf(suffix, sizeof(".objzone-4294967295.tmp"), L".objzone-%u.tmp", number);
		handle = CreateFileW(path, GENERIC_WRITE | DELETE, 0, NULL, CREATE_NEW, 0, NULL);
		ret = handle == INVALID_HANDLE_VALUE ? oz_win32_error() : 0;
		number += ret == -EEXIST && !DeleteFileW(path);
	} while (ret == -EEXIST);
	if (ret)
		return refuse(file, ret, ret == -ENOENT ? "its directory does not exist" : NULL);
	file->fd = oz_descriptor_add(handle, NULL, 0);
	return MIN(file->fd, 0);
}

/* The working directory may change while the save is written. */
static int find_whole_path(struct oz_os_replacement *file, const char *path)
{
	wchar_t *wide = oz_path_widen(path);
	DWORD length = 0;

	file->place.path = wide ? calloc(PATH_LENGTH, sizeof(*wide)) : NULL;
	if (file->place.path)
		length = GetFullPathNameW(wide, PATH_LENGTH, file->place.path, NULL);
	free(wide);
	return !file->place.path ? -ENOMEM : !length ? -EINVAL : length >= PATH_LENGTH ? -ENAMETOOLONG : 0;
}

static int check_name(struct oz_os_replacement *file)
{
	const wchar_t *name = wcsrchr(file->place.path, '\\') + 1;

	if (oz_path_is_device(file->place.path))
		return refuse(file, -EINVAL, "Windows keeps that name for a device");
	if (wcslen(name) > NAME_LENGTH)
		return refuse(file, -ENAMETOOLONG, "a file's name can have at most 255 characters");
	for (; *name; name++) {
		if (*name < ' ' || wcschr(L"<>:\"|?*", *name))
			return refuse(file, -EINVAL, "its name has a character that Windows forbids: a control, or one of <>:\"|?*");
	}
	return 0;
}

/* Whether or not this works, oz_os_replace_end() has to follow. */
int oz_os_replace_begin(struct oz_os_replacement *file, const char *path)
{
	DWORD attributes;
	int ret;

	*file = (struct oz_os_replacement){ .fd = -1 };
	ret = *path ? find_whole_path(file, path) : refuse(file, -ENOENT, "that names no file");
	if (ret)
		return ret;
	if (oz_path_is_directory(file->place.path) || file->place.path[wcslen(file->place.path) - 1] == '\\')
		return refuse(file, -EISDIR, "that names no file");
	ret = check_name(file);
	if (ret)
		return ret;
	attributes = GetFileAttributesW(file->place.path);
	if (attributes != INVALID_FILE_ATTRIBUTES && attributes & FILE_ATTRIBUTE_READONLY)
		return refuse(file, -EACCES, "the old file is read-only");
	return create_temporary(file);
}

/* Wine renames by path, and a save in another prefix may have taken our file for a leftover. */
static bool is_named(HANDLE handle, const wchar_t *path)
{
	HANDLE named = CreateFileW(path, 0, SHARE_ALL, NULL, OPEN_EXISTING, 0, NULL);
	BY_HANDLE_FILE_INFORMATION ours, theirs;
	bool is_same = GetFileInformationByHandle(handle, &ours) && GetFileInformationByHandle(named, &theirs) &&
		       ours.nFileIndexLow == theirs.nFileIndexLow && ours.nFileIndexHigh == theirs.nFileIndexHigh;

	CloseHandle(named);
	return is_same;
}

static int rename_to(HANDLE handle, const wchar_t *path)
{
	size_t length = wcslen(path) * sizeof(*path), size = sizeof(FILE_RENAME_INFO) + length;
	FILE_RENAME_INFO *rename = calloc(1, size);
	int ret;

	if (!rename)
		return -ENOMEM;
	rename->ReplaceIfExists = TRUE;
	rename->FileNameLength = (DWORD)length;
	memcpy((char *)rename + offsetof(FILE_RENAME_INFO, FileName), path, length + sizeof(*path));
	ret = SetFileInformationByHandle(handle, FileRenameInfo, rename, (DWORD)size) ? 0 : oz_win32_error();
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
	int ret;

	(void)size;
	if (!FlushFileBuffers(handle))
		return oz_win32_error();
	if (!is_named(handle, file->place.temporary))
		return refuse(file, -ENOENT, "another program removed the new file");
	for (int tries = 1; (ret = rename_to(handle, file->place.path)) == -EACCES && tries < RENAME_TRIES; tries++)
		Sleep(RENAME_PAUSE_MS);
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
	free(file->place.temporary);
	free(file->place.path);
}
