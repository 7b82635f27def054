#!/bin/bash
# SPDX-License-Identifier: MIT
#
# install.sh install|uninstall: one list of files serves both. rules.mk sets the environment.

set -euo pipefail
umask 022

: "${PREFIX?}" "${LIBDIR_64:?}" "${LIBDIR_32:?}"
action=$1
prefix=${PREFIX%/}
root=${DESTDIR-}$prefix
module=src/objzone-$VERSION

die()
{
	printf 'objzone: %s\n' "$*" >&2
	exit 1
}

[[ $PREFIX == /* ]] || die "PREFIX must start with /, and '$PREFIX' does not"
[[ $PREFIX != *[,:]* ]] || die "a run path cannot hold the comma or colon in PREFIX '$PREFIX'"
for libdir in "$LIBDIR_64" "$LIBDIR_32"; do
	[[ $libdir != /* ]] || die "a LIBDIR is relative to PREFIX, and '$libdir' is not"
done
[ "${LIBDIR_64%/}" != "${LIBDIR_32%/}" ] || die "the two widths need a LIBDIR each"

# put MODE SOURCE PATH
put()
{
	if [ "$action" = install ]; then
		install -D -m "$1" "$2" "$root/$3"
	else
		rm -f "$root/$3"
	fi
}

# put_link TARGET PATH
put_link()
{
	rm -f "$root/$2"
	[ "$action" != install ] || ln -s "$1" "$root/$2"
}

# put_template SOURCE PATH [NAME VALUE]...: with VALUE for each @NAME@
put_template()
{
	local text path=$2

	text=$(<"$1")
	set -- VERSION "$VERSION" "${@:3}"
	for (( ; $#; )); do
		text=${text//"@$1@"/"$2"}
		shift 2
	done
	put 644 <(printf '%s\n' "$text") "$path"
}

# put_library ARCH LIBDIR OTHER-LIBDIR
put_library()
{
	local built=$BUILD/$1 libdir=$2 other=$3 search=

	put 644 "$built/install/libobjzone.a" "$libdir/libobjzone.a"
	put 644 "$built/$SONAME" "$libdir/libobjzone.so.$VERSION"
	put_link "libobjzone.so.$VERSION" "$libdir/$SONAME"
	put_link "$SONAME" "$libdir/libobjzone.so"

	# gdb looks for a library's script under that library's whole path.
	put 644 userlib/install/objzone-gdb.py "share/gdb/auto-load$prefix/$libdir/libobjzone.so.$VERSION-gdb.py"

	# Only in /usr do the linker and the loader find both widths by themselves.
	[ "$prefix" = /usr ] || search=" -L\${prefix}/$other -Wl,-rpath,\${libdir}:\${prefix}/$other"
	# shellcheck disable=SC2001
	put_template userlib/install/objzone.pc.in "$libdir/pkgconfig/objzone.pc" SEARCH "$search" \
		LIBDIR "$libdir" PREFIX "$(sed 's/[[:space:]\\#"'\'']/\\&/g' <<<"$prefix")"

	if [ -n "$LUA" ] || [ "$action" = uninstall ]; then
		put 644 "$built/libobjzone-lua.a" "$libdir/libobjzone-lua.a"
		put 644 "$built/lua/objzone.so" "$libdir/lua/5.4/objzone.so"
		put 644 "$built/libobjzone-lua5.1.a" "$libdir/libobjzone-lua5.1.a"
		put 644 "$built/lua5.1/objzone.so" "$libdir/lua/5.1/objzone.so"
	fi
}

put_headers()
{
	local file

	for file in userlib/include/*.h* userlib/include/objzone/*.h* userlib/include/objzone/cxx/*; do
		put 644 "$file" "${file#userlib/}"
	done
	put 644 uapi/linux/objzone.h include/linux/objzone.h
	for file in objzone-config.cmake objzone-config-version.cmake; do
		put_template "userlib/install/$file.in" "share/cmake/objzone/$file" \
			LIBDIR_64 "$LIBDIR_64" LIBDIR_32 "$LIBDIR_32" SONAME "$SONAME"
	done
	put 644 Documentation/man/objzone.3 share/man/man3/objzone.3
}

put_tool()
{
	put 755 "$BUILD/$WIDE/objzone" bin/objzone
	put 644 Documentation/man/objzone.1 share/man/man1/objzone.1
	put 644 userlib/tool/completion.bash share/bash-completion/completions/objzone
}

put_keeper()
{
	put 755 "$BUILD/$WIDE/objzone-keeper" bin/objzone-keeper
	put 644 Documentation/man/objzone-keeper.1 share/man/man1/objzone-keeper.1
}

# As source, for DKMS to build for each kernel.
put_module()
{
	local file

	for file in Kbuild kmod/*.[ch] kmod/core/*.[ch] uapi/*.h uapi/linux/*.h; do
		put 644 "$file" "$module/$file"
	done
	put_template kmod/dkms.conf.in "$module/dkms.conf"
	put 644 kmod/60-objzone.rules lib/udev/rules.d/60-objzone.rules
	put 644 <(echo objzone) lib/modules-load.d/objzone.conf
	put 644 Documentation/man/objzone.4 share/man/man4/objzone.4
}

for arch in $ARCHES; do
	if [ "$arch" = "$WIDE" ]; then
		put_library "$arch" "$LIBDIR_64" "$LIBDIR_32"
		put_tool
		put_keeper
		put_module
	else
		put_library "$arch" "$LIBDIR_32" "$LIBDIR_64"
	fi
done
# They stay for as long as either width does.
if [ "$action" = install ] ||
   [[ ! -e $root/$LIBDIR_64/libobjzone.a && ! -e $root/$LIBDIR_32/libobjzone.a ]]; then
	put_headers
fi

if [ "$action" = uninstall ]; then
	for directory in include/objzone{/cxx,} share/cmake/objzone "$module"{/kmod/core,/kmod,/uapi/linux,/uapi,}; do
		[ ! -d "$root/$directory" ] || rmdir --ignore-fail-on-non-empty "$root/$directory"
	done
elif [[ -z ${DESTDIR-} && $ARCHES == *$WIDE* ]]; then
	printf 'Installed. The module is optional. To build it and load it:\n'
	printf '  sudo dkms install %q && sudo modprobe objzone\n' "$prefix/$module"
fi
