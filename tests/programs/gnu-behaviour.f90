! An undeferred task's own array, a detached task, locks, and a routine's form for 8-byte integers.
program behaviour
  use omp_lib
  implicit none
  integer :: cells(100), total, i
  integer(omp_event_handle_kind) :: event
  integer(omp_nest_lock_kind) :: lock

  cells = 1
  total = 0
  call omp_set_num_threads(2_8)
  call omp_init_nest_lock(lock)
  !$omp parallel
  !$omp single
  do i = 1, 4
    !$omp task firstprivate(cells) shared(total) if(i > 2)
    cells(1) = cells(1) + i
    call omp_set_nest_lock(lock)
    call omp_set_nest_lock(lock)
    total = total + sum(cells)
    call omp_unset_nest_lock(lock)
    call omp_unset_nest_lock(lock)
    !$omp end task
  end do
  !$omp task detach(event)
  call omp_fulfill_event(event)
  !$omp end task
  !$omp end single
  !$omp end parallel
  print *, total, cells(1)
end program
