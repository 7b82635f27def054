/* SPDX-License-Identifier: MIT */
/*
 * Gather the simulation's variables into whole pages. Those of the renderer, the menus and the sound
 * stay the process's own, since they point to its heap. So do those of Doom's own saving.
 */
SECTIONS {
	.world : ALIGN(65536) {
		world_start = .;
		EXCLUDE_FILE(*p_saveg.c.o) *libdoom.a:p_*.c.o(.data .data.* .bss .bss.*)
		*g_game.c.o(.data .data.* .bss .bss.*)
		*d_loop.c.o(.data .data.* .bss .bss.*)
		*m_random.c.o(.data .data.* .bss .bss.*)
		*r_main.c.o(.data.validcount)
		*(.world)
		. = ALIGN(65536);
		world_end = .;
	}
} INSERT BEFORE .data;
