! Each family of MPI's calls on three ranks. BINDING is mpi or mpi_f08, or else it uses mpif.h.
#if F08
#define HANDLE(kind) type(kind)
#define ERROR
#else
#define HANDLE(kind) integer
#define ERROR , error
#endif
program messages
#ifdef BINDING
  use BINDING
#endif
  implicit none
#ifndef BINDING
  include 'mpif.h'
#endif
  integer :: rank, next, previous, error, how
  integer, asynchronous :: got(3)
  HANDLE(MPI_Comm) :: ring
  HANDLE(MPI_Request) :: requests(3)

  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank ERROR)
  call MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, ring ERROR)
  call MPI_Comm_rank(ring, rank ERROR)
  next = mod(rank + 1, 3)
  previous = mod(rank + 2, 3)
  call blocking()
  do how = 1, 6
    call completions()
  end do
  call persistent()
  call collectives()
  call MPI_Comm_free(ring ERROR)
  call MPI_Finalize(error)

contains

  subroutine send_next(tag)
    integer, intent(in) :: tag
    call MPI_Send(rank, 1, MPI_INTEGER, next, tag, ring ERROR)
  end subroutine

  subroutine blocking()
#if F08
    type(MPI_Status) :: status
#else
    integer :: status(MPI_STATUS_SIZE)
#endif
    HANDLE(MPI_Message) :: message
    call send_next(1)
    call send_next(2)
    call send_next(3)
    call MPI_Recv(got(1), 1, MPI_INTEGER, MPI_ANY_SOURCE, MPI_ANY_TAG, ring, status ERROR)
    call MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, ring, MPI_STATUS_IGNORE ERROR)
    call MPI_Recv(got(2), 1, MPI_INTEGER, previous, 2, ring, MPI_STATUS_IGNORE ERROR)
    call MPI_Mprobe(MPI_ANY_SOURCE, 3, ring, message, MPI_STATUS_IGNORE ERROR)
    call MPI_Mrecv(got(3), 1, MPI_INTEGER, message, MPI_STATUS_IGNORE ERROR)
    if (any(got /= previous)) error stop
  end subroutine

  subroutine completions()
    integer :: i, left, count, indices(3)
    logical :: flag
    got = -1
    do i = 1, 3
      call MPI_Irecv(got(i), 1, MPI_INTEGER, MPI_ANY_SOURCE, MPI_ANY_TAG, ring, requests(i) ERROR)
      call send_next(10 * how + i)
    end do
    left = 3
    do while (left > 0)
      flag = .true.
      count = 1
      select case (how)
      case (1)
        call MPI_Waitall(3, requests, MPI_STATUSES_IGNORE ERROR)
        count = 3
      case (2)
        call MPI_Waitany(3, requests, i, MPI_STATUS_IGNORE ERROR)
      case (3)
        call MPI_Waitsome(3, requests, count, indices, MPI_STATUSES_IGNORE ERROR)
      case (4)
        call MPI_Test(requests(left), flag, MPI_STATUS_IGNORE ERROR)
      case (5)
        call MPI_Testany(3, requests, i, flag, MPI_STATUS_IGNORE ERROR)
      case (6)
        call MPI_Testsome(3, requests, count, indices, MPI_STATUSES_IGNORE ERROR)
      end select
      if (flag) left = left - count
    end do
    if (any(got /= previous)) error stop
  end subroutine

  subroutine persistent()
    integer :: i
    call MPI_Recv_init(got(1), 1, MPI_INTEGER, MPI_ANY_SOURCE, 7, ring, requests(1) ERROR)
    call MPI_Send_init(rank, 1, MPI_INTEGER, next, 7, ring, requests(2) ERROR)
    do i = 1, 2
      call MPI_Startall(2, requests ERROR)
      call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE ERROR)
    end do
    call MPI_Request_free(requests(1) ERROR)
    call MPI_Request_free(requests(2) ERROR)
  end subroutine

  subroutine collectives()
    HANDLE(MPI_Win) :: window
    integer(MPI_ADDRESS_KIND), parameter :: size = 12
    got = rank
    call MPI_Bcast(got(1), 1, MPI_INTEGER, 2, ring ERROR)
    call MPI_Reduce(rank, got(2), 1, MPI_INTEGER, MPI_SUM, 1, ring ERROR)
    call MPI_Iallreduce(rank, got(3), 1, MPI_INTEGER, MPI_SUM, ring, requests(1) ERROR)
    call MPI_Wait(requests(1), MPI_STATUS_IGNORE ERROR)
    if (got(1) /= 2 .or. got(3) /= 3) error stop
    call MPI_Win_create(got, size, 4, MPI_INFO_NULL, ring, window ERROR)
    call MPI_Win_fence(0, window ERROR)
    call MPI_Win_free(window ERROR)
  end subroutine
end program
