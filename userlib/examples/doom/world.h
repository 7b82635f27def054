/* SPDX-License-Identifier: MIT */
/* All that Doom's own files have to know of the port. */
#ifndef WORLD_H
#define WORLD_H

void *world_new_mobj(void);
void *world_load_lump(int lump, int tag);
void world_frame(void);

#endif /* WORLD_H */
