/* SPDX-License-Identifier: MIT */
/* All that the keeper's main() needs of the relay. */
#ifndef RELAY_MAIN_H
#define RELAY_MAIN_H

int relay_main(const char *greeting_path);

#endif /* RELAY_MAIN_H */
