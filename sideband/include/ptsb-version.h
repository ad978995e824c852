/* The version of ptsb's headers. ptsb_version(), in ptsb.h, gives that of the library. */
#ifndef PTSB_VERSION_H
#define PTSB_VERSION_H

#define PTSB_VERSION_MAJOR 0
#define PTSB_VERSION_MINOR 2
#define PTSB_VERSION_PATCH 0

/* Grows with each release, and works in #if. */
#define PTSB_MAKE_VERSION(major, minor, patch) (10000 * (major) + 100 * (minor) + (patch))
#define PTSB_VERSION PTSB_MAKE_VERSION(PTSB_VERSION_MAJOR, PTSB_VERSION_MINOR, PTSB_VERSION_PATCH)

#endif
